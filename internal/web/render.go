package web

import (
	"context"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"html/template"
	"io"
	"io/fs"
	"net/http"
	"strings"
	"sync"

	"github.com/interlock/interlock/internal/config"
	"github.com/interlock/interlock/internal/queue"
)

//go:embed static templates
var files embed.FS

// templates is parsed on first use, as most commands show no page.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(functions).ParseFS(files, "templates/*.html"))
})

// version changes with the static files, so a screen that is left open knows to load them again.
var version = func() string {
	hash := sha256.New()
	names, _ := fs.Glob(files, "static/*") // only a bad pattern fails
	for _, name := range names {
		content, _ := files.ReadFile(name)
		hash.Write(content)
	}
	return hex.EncodeToString(hash.Sum(nil)[:6])
}()

func serveStatic(w http.ResponseWriter, r *http.Request, _ visitor) error {
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("ETag", `"`+version+`"`)
	http.ServeFileFS(w, r, files, "static/"+r.PathValue("file"))
	return nil
}

// page is what a template shows.
type page interface{ heading() heading }

// A loader reads a page. What it reads must not change with time alone, or it is sent at every poll.
type loader func(context.Context, place) (page, error)

// heading is what the layout must know of a page.
type heading struct {
	Template, Title string
	Queue           queue.Name
	Live            bool
}

type problemPage struct {
	Status  int
	Problem string
}

func (p problemPage) heading() heading {
	return heading{Template: "problem", Title: http.StatusText(p.Status)}
}

// render gives the content of <main>, which is the same for all who have one role.
func render(p page, role config.Role) (template.HTML, error) {
	var out strings.Builder
	err := templates().ExecuteTemplate(&out, p.heading().Template, struct {
		Page              page
		MayLand, MayAdmin bool
	}{p, role.Allows(config.Land), role.Allows(config.Admin)})
	return template.HTML(visible(out.String())), err
}

// show sends a whole document.
func show(w http.ResponseWriter, status int, v visitor, p page) {
	var out strings.Builder
	content, err := render(p, v.Role)
	if err == nil {
		err = templates().ExecuteTemplate(&out, "layout", struct {
			heading
			Visitor visitor
			Version string
			Content template.HTML
		}{p.heading(), v, version, content})
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, out.String()) // the visitor has gone if this fails
}
