package api

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/interlock/interlock/internal/config"
	"github.com/interlock/interlock/internal/queue"
)

// userHeader is how a caller with no token says who they are. Nothing proves it.
const userHeader = "Interlock-User"

type caller struct {
	actor queue.Actor
	// role is empty for a caller with no valid token.
	role config.Role
}

type callerKey struct{}

func callerOf(ctx context.Context) caller {
	c, _ := ctx.Value(callerKey{}).(caller)
	return c
}

// Access says who may call. With no tokens, that is any program on this machine.
type Access struct {
	// These are by the hash of the secret or pass, so a look-up's timing tells nothing of it.
	holders, passes map[[sha256.Size]byte]caller
}

// Pass stands for a token in the dashboard.
type Pass string

// NewAccess reads the tokens' secrets. It refuses to go without tokens anywhere but on loopback.
func NewAccess(address *net.TCPAddr, tokens []config.Token) (Access, error) {
	if len(tokens) == 0 && !address.IP.IsLoopback() {
		return Access{}, fmt.Errorf("listen: %s can be reached from other machines, and there are no tokens: add tokens: to the config, or listen on %s", address, config.DefaultListen)
	}
	a := Access{holders: map[[sha256.Size]byte]caller{}, passes: map[[sha256.Size]byte]caller{}}
	for _, t := range tokens {
		secret, err := t.Secret.Read("the token of " + string(t.Name))
		if err != nil {
			return a, err
		}
		hash := sha256.Sum256([]byte(secret))
		if other, taken := a.holders[hash]; taken {
			return a, fmt.Errorf("%s and %s have the same token: give each its own", other.actor, t.Name)
		}
		a.holders[hash] = caller{t.Name, t.Role}
		a.passes[sha256.Sum256([]byte(passFor(secret)))] = a.holders[hash]
	}
	return a, nil
}

// HasTokens reports whether callers must prove who they are.
func (a Access) HasTokens() bool { return len(a.holders) > 0 }

// SignIn trades a token for a pass, which a browser keeps in its place. The API takes no pass, and
// the token cannot be had from it. It outlives a restart, and dies with its token.
func (a Access) SignIn(secret string) (pass Pass, ok bool) {
	if _, ok := a.holders[sha256.Sum256([]byte(secret))]; !ok {
		return "", false
	}
	return passFor(secret), true
}

func passFor(secret string) Pass {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte("interlock dashboard"))
	return Pass(hex.EncodeToString(mac.Sum(nil)))
}

var crossOrigin = http.NewCrossOriginProtection()

// Identify finds who calls, by their bearer token or else their pass; the role is empty if neither is valid.
// It fails for a call that another site's page may have made.
func (a Access) Identify(r *http.Request, pass Pass) (queue.Actor, config.Role, error) {
	if crossOrigin.Check(r) != nil {
		return "", "", errors.New("a web page of another origin may not use this API")
	}
	if a.HasTokens() {
		c := a.passes[sha256.Sum256([]byte(pass))]
		if scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") && c.role == "" {
			c = a.holders[sha256.Sum256([]byte(secret))]
		}
		return c.actor, c.role, nil
	}
	// A page can point its own host name at 127.0.0.1, and is then of the same origin.
	if host := (&url.URL{Host: r.Host}).Hostname(); host != "localhost" && !net.ParseIP(host).IsLoopback() {
		return "", "", errors.New("with no tokens configured, the API answers only to localhost or a loopback address")
	}
	user, _ := url.QueryUnescape(r.Header.Get(userHeader))
	return LocalActor(user), config.Admin, nil
}

// guard keeps web pages out, and finds who the caller is.
func (a Access) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		actor, role, err := a.Identify(r, "")
		if err != nil {
			refuse(w, &Error{http.StatusForbidden, err.Error()})
			return
		}
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), callerKey{}, caller{actor, role})))
	})
}

// Require guards a handler as an operation of the API is guarded.
func (a Access) Require(needs config.Role, next http.Handler) http.Handler {
	return a.guard(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if refusal := callerOf(r.Context()).lacks(needs); refusal != nil {
			refuse(w, refusal)
			return
		}
		next.ServeHTTP(w, r)
	}))
}

// LocalActor names someone on this machine, who has shown no token.
func LocalActor(user string) queue.Actor {
	return queue.Actor(cmp.Or(strings.ToValidUTF8(strings.ReplaceAll(user, "\x00", ""), ""), "someone") + " (local)")
}

func (c caller) lacks(needs config.Role) *Error {
	switch {
	case c.role == "":
		return &Error{http.StatusUnauthorized, "this server needs a valid token: set INTERLOCK_TOKEN, or send Authorization: Bearer TOKEN"}
	case !c.role.Allows(needs):
		return &Error{http.StatusForbidden, fmt.Sprintf("the token of %s has the role %s, and this needs %s", c.actor, c.role, needs)}
	}
	return nil
}

func refuse(w http.ResponseWriter, why *Error) {
	if why.Status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(why.Status)
	_ = json.NewEncoder(w).Encode(huma.NewError(why.Status, why.Message)) // the caller has gone if this fails
}

// require turns away a caller without the role, before the body is read.
func require(api huma.API, needs config.Role) func(huma.Context, func(huma.Context)) {
	return func(ctx huma.Context, next func(huma.Context)) {
		refusal := callerOf(ctx.Context()).lacks(needs)
		if refusal == nil {
			next(ctx)
			return
		}
		if refusal.Status == http.StatusUnauthorized {
			ctx.SetHeader("WWW-Authenticate", "Bearer")
		}
		_ = huma.WriteErr(api, ctx, refusal.Status, refusal.Message)
	}
}
