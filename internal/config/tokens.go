package config

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/interlock/interlock/internal/queue"
)

// Role is what a token may do.
type Role string

// The roles. Each may do all that those before it may.
const (
	Read  Role = "read"
	Land  Role = "land"
	Admin Role = "admin"
)

var roles = []Role{Read, Land, Admin}

// Allows reports whether the role may do what needs another.
func (r Role) Allows(needed Role) bool { return slices.Index(roles, r) >= slices.Index(roles, needed) }

// Token is one holder's access to the API. Its secret is in Env or in File.
type Token struct {
	Name      queue.Actor
	Role      Role
	Env, File string
}

func tokens(written []fileToken, dir string) ([]Token, error) {
	var all []Token
	for i, f := range written {
		t := Token{Name: queue.Actor(f.Name), Role: f.Role, Env: string(f.Env)}
		if f.File != "" {
			t.File = from(dir, string(f.File))
		}
		err := queue.OneOf("role", t.Role, roles...)
		switch {
		case t.Name == "":
			err = errors.New("name is missing")
		case slices.ContainsFunc(all, func(other Token) bool { return other.Name == t.Name }):
			err = fmt.Errorf("the name %q is taken by an earlier token", t.Name)
		case (t.Env == "") == (t.File == ""):
			err = errors.New("give either token_env or token_file")
		}
		if err != nil {
			return nil, fmt.Errorf("tokens, entry %d: %w", i+1, err)
		}
		all = append(all, t)
	}
	return all, nil
}

// Secret reads the token itself.
func (t Token) Secret() (string, error) {
	raw, where := []byte(os.Getenv(t.Env)), "the environment variable "+t.Env
	var err error
	if t.File != "" {
		where = "the file " + t.File
		if raw, err = os.ReadFile(t.File); err == nil {
			raw, err = decodeText(raw)
		}
	}
	if err != nil {
		return "", fmt.Errorf("the token of %s: %w", t.Name, err)
	}
	secret := strings.TrimSpace(string(raw))
	if secret == "" {
		return "", fmt.Errorf("the token of %s is to be in %s, which is empty; put a long random text there", t.Name, where)
	}
	return secret, nil
}

// SecretVariables names the environment variables that checks must not see.
func (c *Config) SecretVariables() []string {
	var names []string
	if c.Database != "" {
		names = append(names, "PGPASSWORD")
	}
	for _, t := range c.Tokens {
		if t.Env != "" {
			names = append(names, t.Env)
		}
	}
	return names
}
