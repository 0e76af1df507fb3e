package api

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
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
	// holders is by the hash of the secret, so a look-up's timing tells nothing of it.
	holders map[[sha256.Size]byte]caller
}

// NewAccess reads the tokens' secrets. It refuses to go without tokens anywhere but on loopback.
func NewAccess(address *net.TCPAddr, tokens []config.Token) (Access, error) {
	if len(tokens) == 0 && !address.IP.IsLoopback() {
		return Access{}, fmt.Errorf("listen: %s can be reached from other machines, and there are no tokens: add tokens: to the config, or listen on %s", address, config.DefaultListen)
	}
	a := Access{holders: map[[sha256.Size]byte]caller{}}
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
	}
	return a, nil
}

// guard keeps web pages out, and finds who the caller is.
func (a Access) guard(next http.Handler) http.Handler {
	crossOrigin := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		if crossOrigin.Check(r) != nil {
			forbid(w, "a web page of another origin may not use this API")
			return
		}
		var c caller
		if len(a.holders) > 0 {
			if scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
				c = a.holders[sha256.Sum256([]byte(secret))]
			}
		} else {
			// A page can point its own host name at 127.0.0.1, and is then of the same origin.
			if host := (&url.URL{Host: r.Host}).Hostname(); host != "localhost" && !net.ParseIP(host).IsLoopback() {
				forbid(w, "with no tokens configured, the API answers only to localhost or a loopback address")
				return
			}
			user, _ := url.QueryUnescape(r.Header.Get(userHeader))
			c = caller{LocalActor(user), config.Admin}
		}
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), callerKey{}, c)))
	})
}

// LocalActor names someone on this machine, who has shown no token.
func LocalActor(user string) queue.Actor {
	return queue.Actor(cmp.Or(strings.ToValidUTF8(strings.ReplaceAll(user, "\x00", ""), ""), "someone") + " (local)")
}

func forbid(w http.ResponseWriter, why string) {
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(http.StatusForbidden)
	_ = json.NewEncoder(w).Encode(huma.NewError(http.StatusForbidden, why)) // the caller has gone if this fails
}

// require turns away a caller without the role, before the body is read.
func require(api huma.API, needs config.Role) func(huma.Context, func(huma.Context)) {
	return func(ctx huma.Context, next func(huma.Context)) {
		switch c := callerOf(ctx.Context()); {
		case c.role == "":
			ctx.SetHeader("WWW-Authenticate", "Bearer")
			_ = huma.WriteErr(api, ctx, http.StatusUnauthorized, "this server needs a valid token: set INTERLOCK_TOKEN, or send Authorization: Bearer TOKEN")
		case !c.role.Allows(needs):
			_ = huma.WriteErr(api, ctx, http.StatusForbidden, fmt.Sprintf("the token of %s has the role %s, and this needs %s", c.actor, c.role, needs))
		default:
			next(ctx)
		}
	}
}
