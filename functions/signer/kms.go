package signer

import (
	"context"
	"crypto/ed25519"
	"crypto/x509"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	"github.com/aws/aws-sdk-go-v2/service/kms/types"
	"golang.org/x/sync/singleflight"

	"github.com/countersign/countersign/shared/keyset"
)

const (
	// aliasLife is how long an alias is taken to name the same key.
	aliasLife    = time.Minute
	fetchTimeout = 10 * time.Second
)

type remote struct {
	client  *kms.Client
	id      string
	current atomic.Pointer[knownKey]
	byARN   sync.Map // of keyset.Key
	fetches singleflight.Group
}

// A knownKey is the key that the signer's id last named.
type knownKey struct {
	key keyset.Key
	at  time.Time
}

// KMS returns a signer over an Ed25519 key in AWS KMS, named by id, ARN or alias. It makes no call.
func KMS(client *kms.Client, keyID string) Signer { return &remote{client: client, id: keyID} }

func (r *remote) Key(ctx context.Context) (keyset.Key, error) {
	if seen := r.current.Load(); seen != nil && (!strings.Contains(r.id, "alias/") || time.Since(seen.at) < aliasLife) {
		return seen.key, nil
	}
	key, err := r.public(ctx, r.id)
	if err == nil {
		r.current.Store(&knownKey{key, time.Now()})
	}
	return key, err
}

func (r *remote) Sign(ctx context.Context, message []byte) (keyset.Key, []byte, error) {
	out, err := r.client.Sign(ctx, &kms.SignInput{
		KeyId:            &r.id,
		Message:          message,
		MessageType:      types.MessageTypeRaw,
		SigningAlgorithm: types.SigningAlgorithmSpecEd25519Sha512,
	})
	if err != nil {
		return keyset.Key{}, nil, fmt.Errorf("signing with the KMS key %s: %w", r.id, err)
	}
	// An alias can move at any time, so only the answer says which key signed.
	key, err := r.public(ctx, aws.ToString(out.KeyId))
	if err != nil {
		return keyset.Key{}, nil, err
	}
	// A sealed record can never be mended, so a bad signature must not get that far.
	if !key.Verify(message, out.Signature) {
		return keyset.Key{}, nil, fmt.Errorf("the KMS key %s gave a signature that its public key doesn't verify", r.id)
	}
	r.current.Store(&knownKey{key, time.Now()})
	return key, out.Signature, nil
}

// public returns a key's public half. A batch of signatures shares one fetch,
// which no single caller's context may end.
func (r *remote) public(ctx context.Context, id string) (keyset.Key, error) {
	if key, ok := r.byARN.Load(id); ok {
		return key.(keyset.Key), nil
	}
	fetch := r.fetches.DoChan(id, func() (any, error) {
		if key, ok := r.byARN.Load(id); ok {
			return key, nil
		}
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), fetchTimeout)
		defer cancel()
		return r.fetch(ctx, id)
	})
	select {
	case result := <-fetch:
		return result.Val.(keyset.Key), result.Err
	case <-ctx.Done():
		return keyset.Key{}, fmt.Errorf("reading the KMS key %s: %w", id, ctx.Err())
	}
}

func (r *remote) fetch(ctx context.Context, id string) (keyset.Key, error) {
	out, err := r.client.GetPublicKey(ctx, &kms.GetPublicKeyInput{KeyId: &id})
	if err != nil {
		return keyset.Key{}, fmt.Errorf("reading the KMS key %s: %w", id, err)
	}
	parsed, _ := x509.ParsePKIXPublicKey(out.PublicKey)
	public, ok := parsed.(ed25519.PublicKey)
	if !ok {
		return keyset.Key{}, fmt.Errorf("the KMS key %s is not Ed25519 (its spec is %s): use a key of spec %s", id, out.KeySpec,
			types.KeySpecEccNistEdwards25519)
	}
	key, err := keyset.New(public)
	if err != nil {
		return keyset.Key{}, fmt.Errorf("the KMS key %s: %w", id, err)
	}
	r.byARN.Store(aws.ToString(out.KeyId), key)
	return key, nil
}

// CreateKMSKey makes a signing key in KMS and returns its ARN.
func CreateKMSKey(ctx context.Context, client *kms.Client) (string, error) {
	out, err := client.CreateKey(ctx, &kms.CreateKeyInput{
		Description: aws.String("Countersign record signing key"),
		KeySpec:     types.KeySpecEccNistEdwards25519,
		KeyUsage:    types.KeyUsageTypeSignVerify,
	})
	if err != nil {
		return "", fmt.Errorf("creating a KMS key: %w", err)
	}
	if out.KeyMetadata == nil {
		return "", fmt.Errorf("creating a KMS key: the answer names no key")
	}
	return aws.ToString(out.KeyMetadata.Arn), nil
}
