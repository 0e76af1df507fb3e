package command

import (
	"net/url"
	"strings"
)

// resolveURL reads a submodule's URL as git does: one that starts with ./ or ../
// is relative to the URL of the repository that holds it.
func resolveURL(base, ref string) string {
	if !strings.HasPrefix(ref, "./") && !strings.HasPrefix(ref, "../") {
		return ref
	}
	base, separator := strings.TrimRight(base, "/"), "/"
	for {
		if rest, ok := strings.CutPrefix(ref, "./"); ok {
			ref = rest
			continue
		}
		rest, ok := strings.CutPrefix(ref, "../")
		if !ok {
			return base + separator + strings.TrimSuffix(ref, "/")
		}
		ref = rest
		// The host is never climbed out of, so its credentials go to no other.
		root := 0
		if scheme := strings.Index(base, "://"); scheme >= 0 {
			root = scheme + len("://")
		}
		if slash := strings.LastIndexByte(base, '/'); slash >= root {
			base = base[:slash]
		} else if colon := strings.LastIndexByte(base, ':'); root == 0 && colon >= 0 {
			base, separator = base[:colon], ":"
		}
	}
}

// credentialHelper answers git from a setting, which is only ever in the environment.
const credentialHelper = `!f() { test "$1" != get || printf 'password=%s\n' "$(git config interlock.password)"; }; f`

// splitCredentials returns a URL that is fit for disk and logs, and the
// settings that give git what was taken out of it, for that host alone.
func splitCredentials(raw string) (string, []setting) {
	scheme, rest, ok := strings.Cut(raw, "://")
	authority, _, _ := strings.Cut(rest, "/")
	at := strings.LastIndexByte(authority, '@')
	if !ok || at < 0 {
		return raw, nil
	}
	user, password, hasPassword := strings.Cut(authority[:at], ":")
	if scheme != "http" && scheme != "https" {
		return scheme + "://" + user + rest[at:], nil
	}
	// Over HTTP the user's name is secret too: it is often a token.
	prefix := "credential." + scheme + "://" + authority[at+1:]
	settings := []setting{{prefix + ".username", unescape(user)}, {"interlock.password", unescape(password)}}
	if hasPassword {
		// An empty helper drops the user's own, which would store the password.
		settings = append(settings, setting{prefix + ".helper", ""})
	}
	return scheme + "://" + rest[at+1:], append(settings, setting{prefix + ".helper", credentialHelper})
}

func unescape(s string) string {
	if plain, err := url.PathUnescape(s); err == nil {
		return plain
	}
	return s
}
