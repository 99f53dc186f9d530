package admin

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	"github.com/aws/aws-sdk-go-v2/service/kms/types"

	"github.com/countersign/countersign/functions/signer"
	"github.com/countersign/countersign/shared/keyset"
)

const orNoStatement = "If the key in use can no longer sign, or is stolen, run `key rotate --no-statement`"

// namedRotation has the key in use, old, name its successor.
func namedRotation(ctx context.Context, client *kms.Client, ring signer.Ring, old keyset.Key) (rotation, error) {
	// A trial signature, so that a key which can't sign leaves no new one behind.
	if _, _, err := ring.Signer.Sign(ctx, []byte("countersign/key-trial/v1")); err != nil {
		return rotation{}, fmt.Errorf("%w; no key was made. You need kms:Sign on it. %s", err, orNoStatement)
	}
	arn, err := successor(ctx, client, old)
	if err != nil {
		return rotation{}, err
	}
	next, err := signer.KMS(client, arn).Key(ctx)
	if err != nil {
		return rotation{}, err
	}
	list, err := ring.Rotate(ctx, next, time.Now())
	return rotation{arn, list}, err
}

// successor returns the one key that old may name, and makes it the first time. A statement can't be
// taken back, so a second successor would be trusted for good. An alias remembers the first.
func successor(ctx context.Context, client *kms.Client, old keyset.Key) (arn string, err error) {
	alias := "alias/countersign/after-" + old.ID
	found, err := client.GetPublicKey(ctx, &kms.GetPublicKeyInput{KeyId: &alias})
	if err == nil {
		return aws.ToString(found.KeyId), nil
	}
	if _, missing := errors.AsType[*types.NotFoundException](err); !missing {
		return "", fmt.Errorf("can't read %s, which holds any key that an earlier run made: %w; "+
			"enable that key, or run `key rotate --no-statement`", alias, err)
	}
	arn, err = signer.CreateKMSKey(ctx, client)
	if err != nil {
		return "", err
	}
	if _, err := client.CreateAlias(ctx, &kms.CreateAliasInput{AliasName: &alias, TargetKeyId: &arn}); err != nil {
		return "", fmt.Errorf("can't make %s: %w; no statement was signed. Delete the unused key %s, and run this again", alias, err, arn)
	}
	return arn, nil
}
