package web

import (
	"html"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/interlock/interlock/internal/config"
)

var (
	pages    = []string{"/", "/queues/main", "/queues/main/insights", "/queues/main/builds/1", "/requests/main/1"}
	controls = map[string]config.Role{
		"/requests/main/1/cancel": config.Land, "/requests/main/1/retry": config.Land, "/requests/main/1/priority": config.Land,
		"/queues/main/pause": config.Admin, "/queues/main/resume": config.Admin, "/queues/main/messages/retry": config.Admin,
	}
)

func bearer(role config.Role) string { return "Authorization: Bearer " + string(role) + "-secret" }

func TestUsersTextStaysText(t *testing.T) {
	const markup = `"'></title><img src=x onerror=alert(1)>`
	h := handlerFor(t, saying(markup+"\x1b[31m\u009b\u202e\x00\xff\revent: x"+markup))
	for _, path := range pages {
		w := call(h, "GET "+path, "")
		body := w.Body.String()
		want(t, path, w.Code, http.StatusOK)
		want(t, path+" shows the text", strings.Contains(html.UnescapeString(body), markup), true)
		for _, active := range []string{"<img src=x", `"'>`, "javascript:", "\x1b", "\u009b", "\u202e", "\x00", "\xff", "\r"} {
			if strings.Contains(body, active) {
				t.Errorf("%s has %q", path, active)
			}
		}
		want(t, path+" has a policy", strings.HasPrefix(w.Header().Get("Content-Security-Policy"), "default-src 'none'"), true)
	}
	w := call(h, "GET /queues/main/builds/1/log", "")
	want(t, "a whole log", w.Header().Get("Content-Type")+" "+w.Header().Get("X-Content-Type-Options"), "text/plain; charset=utf-8 nosniff")
}

// A control that got past the guard would panic, in a service that has none but RetryMessage.
func TestControlsNeedTheirRole(t *testing.T) {
	service := saying("text")
	h := handlerFor(t, service, config.Read, config.Land, config.Admin)
	for path, needs := range controls {
		want(t, path+" with no token", call(h, "POST "+path, "").Code, http.StatusUnauthorized)
		want(t, path+" by GET", call(h, "GET "+path, "", bearer(config.Admin)).Code, http.StatusNotFound)
		want(t, path+" from another site", call(h, "POST "+path, "", bearer(config.Admin), "Sec-Fetch-Site: same-site").Code, http.StatusForbidden)
		for _, role := range []config.Role{config.Read, config.Land} {
			if !role.Allows(needs) {
				want(t, path+" as "+string(role), call(h, "POST "+path, "", bearer(role)).Code, http.StatusForbidden)
			}
		}
	}
	for role, forms := range map[config.Role]int{config.Read: 0, config.Land: 2, config.Admin: 4} {
		both := call(h, "GET /queues/main", "", bearer(role)).Body.String() + call(h, "GET /requests/main/1", "", bearer(role)).Body.String()
		want(t, "controls shown to "+string(role), strings.Count(both, `action="/queues`)+strings.Count(both, `action="/requests`), forms)
	}
	call(h, "POST /queues/main/messages/retry", "topic=merge&subject=4", bearer(config.Admin))
	want(t, "messages retried", strings.Join(service.retried, ","), "admin merge/4")
}

func TestWithNoTokensOnlyLoopbackNamesAreAnswered(t *testing.T) {
	h := handlerFor(t, saying("private"))
	for _, path := range append(pages, "/queues/main?live", "/queues/main/builds/1/log") {
		want(t, path, call(h, "GET "+path, "", "Host: rebound.example").Code, http.StatusForbidden)
	}
}

func TestSignIn(t *testing.T) {
	h := handlerFor(t, saying("private"), config.Read)
	for _, path := range append(pages, "/queues/main/builds/1/log") {
		w := call(h, "GET "+path, "", "Cookie: "+cookieName+"=read-secret")
		want(t, path, w.Code, http.StatusUnauthorized)
		want(t, path+" tells nothing", strings.Contains(w.Body.String(), "private"), false)
	}
	want(t, "a stream", call(h, "GET /queues/main?live", "").Body.String(), "event: signed-out\ndata: \n\n")
	want(t, "a wrong token", call(h, "POST /sign-in", "token=wrong").Code, http.StatusUnauthorized)
	want(t, "a token in the URL", call(h, "POST /sign-in?token=read-secret", "").Code, http.StatusUnauthorized)

	for next, leadsTo := range map[string]string{"/requests/main/1?build=2": "/requests/main/1?build=2",
		"//other.example": "/", "https://other.example/queues/main": "/", `/queues/../\other.example`: "/"} {
		want(t, next, call(h, "POST /sign-in", "token=read-secret&next="+url.QueryEscape(next)).Header().Get("Location"), leadsTo)
	}

	for proto, secure := range map[string]bool{"http": false, "https": true} {
		cookie, err := http.ParseSetCookie(call(h, "POST /sign-in", "token=read-secret", "X-Forwarded-Proto: "+proto).Header().Get("Set-Cookie"))
		if err != nil {
			t.Fatal(err)
		}
		want(t, "Secure over "+proto, cookie.Secure, secure)
		want(t, "HttpOnly and SameSite", cookie.HttpOnly && cookie.SameSite == http.SameSiteLaxMode, true)
		want(t, "the cookie holds the token", strings.Contains(cookie.Value, "secret"), false)
		header := "Cookie: " + cookieName + "=" + cookie.Value
		want(t, "after a restart", call(handlerFor(t, saying(""), config.Read), "GET /", "", header).Code, http.StatusOK)
		want(t, "once the token is gone", call(handlerFor(t, saying(""), config.Land), "GET /", "", header).Code, http.StatusUnauthorized)
	}
}

func TestHomeLeadsToALoneQueue(t *testing.T) {
	service := saying("")
	service.queues = service.queues[:1]
	want(t, "/", call(handlerFor(t, service), "GET /", "").Header().Get("Location"), "/queues/main")
}

func TestErrorsAreInWords(t *testing.T) {
	h := handlerFor(t, saying(""))
	for path, words := range map[string]string{"/queues/other": "unknown queue other", "/requests/main/x": "is not a number", "/nothing": "no such page"} {
		w := call(h, "GET "+path, "")
		want(t, path, w.Code, http.StatusNotFound)
		want(t, path+" says "+words, strings.Contains(w.Body.String(), words), true)
	}
}
