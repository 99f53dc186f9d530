package awstest

import (
	"crypto/rand"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/google/uuid"

	"github.com/countersign/countersign/functions/tenant/vault"
)

const (
	symmetricSpec  = "SYMMETRIC_DEFAULT"
	symmetricUsage = "ENCRYPT_DECRYPT"
)

func (s *keyStore) createSymmetric(w http.ResponseWriter) {
	var key [vault.KeySize]byte
	rand.Read(key[:])
	id := uuid.NewString()
	s.keys.Store(keyPrefix+id, vault.Local(key))
	metadata := map[string]string{"KeyId": id, "Arn": keyPrefix + id, "KeySpec": symmetricSpec, "KeyUsage": symmetricUsage}
	answer(w, http.StatusOK, map[string]any{"KeyMetadata": metadata})
}

// crypt serves Encrypt and Decrypt, which must be given the same encryption context.
func (s *keyStore) crypt(w http.ResponseWriter, r *http.Request, operation string, in kmsRequest) {
	arn, stored := s.find(in.KeyID)
	key, symmetric := stored.(vault.Key)
	bound, _ := json.Marshal(in.EncryptionContext, json.Deterministic(true)) // it came as JSON
	switch {
	case stored == nil:
		refuse(w, "NotFoundException", "no such key")
	case !symmetric:
		refuse(w, "InvalidKeyUsageException", "the key is not for "+symmetricUsage)
	case operation == "Decrypt":
		if text, err := key.Decrypt(r.Context(), string(bound), in.CiphertextBlob); err != nil {
			refuse(w, "InvalidCiphertextException", "")
		} else {
			answer(w, http.StatusOK, map[string]any{"KeyId": arn, "Plaintext": text})
		}
	case len(in.Plaintext) == 0 || len(in.Plaintext) > maxMessage:
		refuse(w, "ValidationException", "a plaintext takes 1 to 4096 bytes")
	default:
		blob, _ := key.Encrypt(r.Context(), string(bound), in.Plaintext) // a local key never fails
		answer(w, http.StatusOK, map[string]any{"KeyId": arn, "CiphertextBlob": blob})
	}
}
