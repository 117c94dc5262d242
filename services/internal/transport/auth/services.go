package auth

import (
	"crypto/rand"
	"fmt"
	"maps"
	"os"

	"github.com/nats-io/jwt/v2"
)

// ServiceFiles makes new secrets for every service but the node manager, with this version's rights, and returns their files by path.
func (k *Keys) ServiceFiles(f Folder) (map[string][]byte, error) {
	files := k.IssuerFiles(f)
	files[f.yarnSecret()] = secretText(rand.Text())
	add := func(service Service, account Account, keys accountKeys, rights jwt.UserPermissionLimits) error {
		creds, err := keys.signer(keys.Signing).issue(string(service), rights)
		files[f.Service(service, account)] = []byte(creds.Text)
		return err
	}
	for service := range duties {
		if service != Web && service != Yarn {
			if err := add(service, Core, k.Core, coreRights(service)); err != nil {
				return nil, err
			}
		}
		if err := add(service, Edge, k.Edge, edgeRights(service)); err != nil {
			return nil, err
		}
	}
	return files, add(HistoryWriter, Audit, k.Audit, allRights())
}

// IssuerFiles returns the files with which appmaster and web sign, by path.
func (k *Keys) IssuerFiles(f Folder) map[string][]byte {
	return map[string][]byte{
		f.masterKey(): secretText(k.Edge.signer(k.Masters)),
		f.tokenKey():  secretText(tokenKeys{k.Edge.signer(k.Tokens), k.Users.public(), k.earlier(forUsers), k.earlier(forTokens)}),
	}
}

// MirrorKey returns the history writer's public key in AUDIT. It is signed as auditors are, so it is retired by revoking it.
func (f Folder) MirrorKey() (string, error) {
	creds, err := os.ReadFile(f.Service(HistoryWriter, Audit))
	if err != nil {
		return "", err
	}
	claims, err := Claims(creds)
	if err != nil {
		return "", fmt.Errorf("%s: %w", f.Service(HistoryWriter, Audit), err)
	}
	return claims.Subject, nil
}

// YarnSecrets are what the Hadoop gateway signs its tokens with. They mean nothing to NATS.
type YarnSecrets struct {
	file   secretFile[yarnSecret]
	folder Folder
}

type yarnSecret string

func (s yarnSecret) complete() bool { return s != "" }

// OldYarnSecret is one that is being replaced. It is good for as long as NATS takes the credentials that the gateway had
// with it. So it is cut off with the services' other old keys, though a copy of its file remains on the gateway's machine.
type OldYarnSecret struct {
	Secret string `json:"secret"`
	Creds  string `json:"creds"`
}

// YarnSecrets opens the gateway's secrets.
func (f Folder) YarnSecrets() (*YarnSecrets, error) {
	s := &YarnSecrets{folder: f}
	return s, s.file.open(f.yarnSecret())
}

// Current returns the secret for new tokens.
func (s *YarnSecrets) Current() string { return string(s.file.get()) }

// Old returns the secret before it, if there is one.
func (s *YarnSecrets) Old() (old OldYarnSecret, ok bool) {
	err := readSecret(s.folder.oldYarnSecret(), &old)
	return old, err == nil && old.Secret != ""
}

// KeepYarnSecret adds to some files the one that makes the gateway's present secret its old one.
func (f Folder) KeepYarnSecret(files map[string][]byte) error {
	secrets, err := f.YarnSecrets()
	if err != nil {
		return err
	}
	creds, err := os.ReadFile(f.Service(Yarn, Edge))
	files[f.oldYarnSecret()] = secretText(OldYarnSecret{secrets.Current(), string(creds)})
	return err
}

// RetiredFiles returns the services' files that change when their old keys are retired, by path. Nil is one that goes.
func (k *Keys) RetiredFiles(f Folder) map[string][]byte {
	files := map[string][]byte{f.oldYarnSecret(): nil}
	maps.Copy(files, k.IssuerFiles(f))
	return files
}
