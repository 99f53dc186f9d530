package awstest

import (
	"crypto/ed25519"
	"crypto/x509"
	"net/http"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/google/uuid"
)

const (
	keySpec    = "ECC_NIST_EDWARDS25519"
	keyUsage   = "SIGN_VERIFY"
	algorithm  = "ED25519_SHA_512"
	maxMessage = 4096
	keyPrefix  = "arn:aws:kms:" + region + ":111122223333:key/"
)

// A keyStore is as much of KMS as Countersign uses, and as strict.
type keyStore struct {
	keys    sync.Map // ARN to ed25519.PrivateKey or vault.Key
	aliases sync.Map // alias to ARN
}

// SetAlias points an alias, such as "alias/countersign", at a key.
func (a *AWS) SetAlias(alias, keyARN string) { a.keys.aliases.Store(alias, keyARN) }

type kmsRequest struct {
	KeyID                                            string `json:"KeyId"`
	TargetKeyID                                      string `json:"TargetKeyId"`
	AliasName                                        string
	KeySpec, KeyUsage, MessageType, SigningAlgorithm string
	Message, Plaintext, CiphertextBlob               []byte
	EncryptionContext                                map[string]string
}

func (s *keyStore) serve(w http.ResponseWriter, r *http.Request, operation string, body []byte) {
	var in kmsRequest
	if err := json.Unmarshal(body, &in); err != nil {
		refuse(w, "SerializationException", err.Error())
		return
	}
	arn, stored := s.find(in.KeyID)
	private, _ := stored.(ed25519.PrivateKey)
	switch {
	case operation == "CreateKey" && in.KeySpec == symmetricSpec && in.KeyUsage == symmetricUsage:
		s.createSymmetric(w)
	case operation == "Encrypt", operation == "Decrypt":
		s.crypt(w, r, operation, in)
	case operation == "CreateKey" && (in.KeySpec != keySpec || in.KeyUsage != keyUsage):
		refuse(w, "ValidationException", "only "+keySpec+" keys for "+keyUsage+" and symmetric keys are served")
	case operation == "CreateKey":
		id := uuid.NewString()
		_, private, _ = ed25519.GenerateKey(nil) // the system's randomness doesn't fail
		s.keys.Store(keyPrefix+id, private)
		metadata := map[string]string{"KeyId": id, "Arn": keyPrefix + id, "KeySpec": keySpec, "KeyUsage": keyUsage}
		answer(w, http.StatusOK, map[string]any{"KeyMetadata": metadata})
	case operation == "CreateAlias":
		s.createAlias(w, in)
	case operation != "GetPublicKey" && operation != "Sign":
		refuse(w, "UnknownOperationException", operation+" is not served")
	case private == nil:
		refuse(w, "NotFoundException", "no such key")
	case operation == "GetPublicKey":
		der, _ := x509.MarshalPKIXPublicKey(private.Public()) // never fails for Ed25519
		answer(w, http.StatusOK, map[string]any{"KeyId": arn, "PublicKey": der, "KeySpec": keySpec, "KeyUsage": keyUsage})
	case len(in.Message) == 0 || len(in.Message) > maxMessage:
		refuse(w, "ValidationException", "a message takes 1 to 4096 bytes")
	case in.SigningAlgorithm != algorithm || in.MessageType != "RAW":
		refuse(w, "InvalidKeyUsageException", "only "+algorithm+" of a RAW message is served")
	default:
		answer(w, http.StatusOK, map[string]any{"KeyId": arn, "Signature": ed25519.Sign(private, in.Message), "SigningAlgorithm": algorithm})
	}
}

func (s *keyStore) createAlias(w http.ResponseWriter, in kmsRequest) {
	if _, taken := s.aliases.LoadOrStore(in.AliasName, in.TargetKeyID); taken {
		refuse(w, "AlreadyExistsException", "that alias is taken")
		return
	}
	answer(w, http.StatusOK, map[string]any{})
}

func (s *keyStore) find(id string) (string, any) {
	if target, ok := s.aliases.Load(id); ok {
		id = target.(string)
	}
	arn := keyPrefix + strings.TrimPrefix(id, keyPrefix)
	stored, _ := s.keys.Load(arn)
	return arn, stored
}
