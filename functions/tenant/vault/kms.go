package vault

import (
	"context"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	"github.com/aws/aws-sdk-go-v2/service/kms/types"
)

type remote struct {
	client *kms.Client
	id     string
}

// KMS returns a symmetric key in AWS KMS, named by id, ARN or alias. It makes no call.
func KMS(client *kms.Client, keyID string) Key { return remote{client, keyID} }

func boundTo(org string) map[string]string { return map[string]string{"org": org} }

func (r remote) Encrypt(ctx context.Context, org string, secret []byte) ([]byte, error) {
	out, err := r.client.Encrypt(ctx, &kms.EncryptInput{KeyId: &r.id, Plaintext: secret, EncryptionContext: boundTo(org)})
	if err != nil {
		return nil, fmt.Errorf("encrypting with the KMS key %s: %w", r.id, err)
	}
	return out.CiphertextBlob, nil
}

func (r remote) Decrypt(ctx context.Context, org string, ciphertext []byte) ([]byte, error) {
	// Without KeyId, KMS would use whichever key the ciphertext names.
	out, err := r.client.Decrypt(ctx, &kms.DecryptInput{KeyId: &r.id, CiphertextBlob: ciphertext, EncryptionContext: boundTo(org)})
	if err != nil {
		return nil, fmt.Errorf("decrypting with the KMS key %s: %w", r.id, err)
	}
	return out.Plaintext, nil
}

// CreateKMSKey makes a symmetric key in KMS and returns its ARN.
func CreateKMSKey(ctx context.Context, client *kms.Client) (string, error) {
	out, err := client.CreateKey(ctx, &kms.CreateKeyInput{
		Description: aws.String("Countersign webhook secrets key"),
		KeySpec:     types.KeySpecSymmetricDefault,
		KeyUsage:    types.KeyUsageTypeEncryptDecrypt,
	})
	if err != nil {
		return "", fmt.Errorf("creating a KMS key: %w", err)
	}
	if out.KeyMetadata == nil {
		return "", errors.New("creating a KMS key: the answer names no key")
	}
	return aws.ToString(out.KeyMetadata.Arn), nil
}
