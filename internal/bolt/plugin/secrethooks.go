package plugin

import (
	"context"
	"unicode/utf8"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
)

// PKCS7 is the secret plugin that is built in.
const PKCS7 = "pkcs7"

const (
	createKeysHook = "secret_createkeys"
	encryptHook    = "secret_encrypt"
	decryptHook    = "secret_decrypt"
)

// CreateKeys has a secret plugin make its keys. With force it may replace those that it has.
func (r *Resolver) CreateKeys(ctx context.Context, name string, force bool) (any, error) {
	return r.secretHook(ctx, name, createKeysHook, r.pkcs7CreateKeys, data.Map{"force": force})
}

// Encrypt has a secret plugin encrypt a text.
func (r *Resolver) Encrypt(ctx context.Context, name, plain string) (any, error) {
	if !utf8.ValidString(plain) { // On its way through JSON it would become another secret.
		return nil, fault.New(fault.Validation, "The value is not UTF-8 text. Encode a binary secret as Base64.")
	}
	return r.secretHook(ctx, name, encryptHook, r.pkcs7Encrypt, data.Map{"plaintext_value": plain})
}

// Decrypt undoes Encrypt.
func (r *Resolver) Decrypt(ctx context.Context, name, encrypted string) (any, error) {
	return r.secretHook(ctx, name, decryptHook, r.pkcs7, data.Map{"encrypted_value": encrypted})
}

// secretHook asks a plugin directly, so that nothing of the answer is cached. Builtin is pkcs7's hook.
func (r *Resolver) secretHook(ctx context.Context, name, hook string, builtin handler, given data.Map) (any, error) {
	settings, err := r.Settings(ctx, name)
	if err != nil {
		return nil, err
	}
	asked := request{plugin: name, reference: given, settings: settings}
	if name == PKCS7 {
		return builtin(ctx, asked)
	}
	found, err := r.HookTask(name, hook)
	if err != nil {
		return nil, err
	}
	return r.taskValue(ctx, asked, found, HookParameters(found, settings, given))
}
