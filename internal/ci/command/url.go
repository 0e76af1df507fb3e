package command

import "strings"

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
		// The host is never climbed out of.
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
