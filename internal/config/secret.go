package config

import (
	"fmt"
	"os"
	"strings"
)

// Secret says where one is kept: in an environment variable, or in a file. The zero value is none.
type Secret struct{ Env, File string }

func newSecret(env, file text, dir string) Secret {
	if file == "" {
		return Secret{Env: string(env)}
	}
	return Secret{Env: string(env), File: from(dir, string(file))}
}

// Given reports whether there is one.
func (s Secret) Given() bool { return s != Secret{} }

func (s Secret) twice() bool { return s.Env != "" && s.File != "" }

// Read gives the secret itself; empty if there is none. The error says what it was for.
func (s Secret) Read(what string) (string, error) {
	if !s.Given() {
		return "", nil
	}
	raw, where := []byte(os.Getenv(s.Env)), "the environment variable "+s.Env
	var err error
	if s.File != "" {
		where = "the file " + s.File
		if raw, err = os.ReadFile(s.File); err == nil {
			raw, err = decodeText(raw)
		}
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w", what, err)
	}
	secret := strings.TrimSpace(string(raw))
	if secret == "" {
		return "", fmt.Errorf("%s is to be in %s, which is empty; put it there", what, where)
	}
	return secret, nil
}

// SecretVariables names the environment variables that checks must not see.
func (c *Config) SecretVariables() []string {
	var secrets []Secret
	if c.Database != "" {
		secrets = append(secrets, Secret{Env: "PGPASSWORD"}, Secret{Env: "PGPASSFILE"}, Secret{Env: "PGSSLPASSWORD"})
	}
	for _, t := range c.Tokens {
		secrets = append(secrets, t.Secret)
	}
	for _, w := range c.Webhooks {
		secrets = append(secrets, w.SecretURL, w.Secret)
	}
	for _, q := range c.Queues {
		if f := q.Forge; f != nil {
			secrets = append(secrets, f.Token, f.AppKey, f.WebhookSecret)
		}
	}
	var names []string
	for _, s := range secrets {
		if s.Env != "" {
			names = append(names, s.Env)
		}
	}
	return names
}
