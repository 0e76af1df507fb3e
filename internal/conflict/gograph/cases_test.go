package gograph

import "github.com/interlock/interlock/internal/gittest"

const (
	edit = "// edited\n"
	gone = gittest.Deleted
)

var (
	app = files{
		"go.mod": "module m\n", "db/a.go": src("fmt"), "store/a.go": src("m/db"), "api/a_windows.go": src("m/store"),
		"probe/a.go": src(), "probe/a_test.go": src("m/db"), "user/a.go": src("m/probe"), "lone/a.go": src(),
	}
	embedding = files{
		"go.mod": "module m\n", "cmd/a.go": src("m/web"), "web/sub/a.go": src(),
		"web/a.go":      "\uFEFFpackage p\r\nimport _ \"embed\"\r\n//go:embed all:static \"a b.txt\" `*.sql` sub\r\nvar s = `\r\n//go:embed no.txt\r\n`\r\n",
		"web/a_test.go": src("embed") + "//go:embed golden\n",
	}
	native = files{
		"go.mod": "module m\n", "a/a.go": src(), "a/a.h": "", "cmd/a.go": src("m/b"), "asm/a.go": src(),
		"b/a.go": "package p\n// #include \"../inc/one.h\"\nimport \"C\"\n", "inc/one.h": "#include \"two.inc\"\r\n", "inc/two.inc": "# include <a.h>\n",
	}
	linked = files{
		"go.mod": "module m\n", "a/a.go": src(), "b/a.go": symlink + "../a/a.go", "c": symlink + "a", "d/a.go": src("m/c"),
		"e/a.go": symlink + "../shared/a.in", "shared/a.in": src("m/z"), "z/a.go": src(), "loop": symlink + "loop", "out": symlink + "../..",
	}
	several = files{
		"go.mod": "module m\n", "a.go": src(), "lib/go.mod": "module x/lib\n", "lib/a.go": src(),
		"mid/go.mod": "module x/mid\nrequire y/lib v1.0.0\nreplace y/lib => ../lib\n", "mid/a.go": src("y/lib"), "mid/b/a.go": src(),
		"top/go.mod": "\uFEFFmodule x/top\r\nrequire x/mid v1.0.0\r\n", "top/a.go": src(),
	}
	workspace = files{
		"go.work": "use (\n./a\n./b\n./c\n)\n", "a/go.mod": "module x/a\nrequire t/p v1.0.0\n", "a/a.go": src("t/p"),
		"b/go.mod": "module x/b\nrequire t/q v1.0.0\n", "b/a.go": src(), "c/go.mod": "module x/c\n", "c/a.go": src(),
		"d/go.mod": "module x/d\nrequire t/q v1.0.0\n", "d/a.go": src(),
	}
)

var cases = map[string]struct {
	base, change                      files
	packages, modules, unplaced, edge string
	reshapes                          bool
	reach                             map[string]Reach
}{
	"importers": {base: app, change: files{"db/a.go": src() + edit}, packages: "api db probe store", reach: map[string]Reach{
		"db": {0, "edits it"}, "store": {1, "edits db, which it imports"},
		"api": {2, "edits db, which it imports through store"}, "probe": {1, "edits db, which its tests import"},
	}},
	"the nearest edit explains": {base: app, change: files{"db/b.go": src(), "store/b.go": src()}, packages: "api db probe store",
		reach: map[string]Reach{"api": {1, "edits store, which it imports"}}},
	"only tests":          {base: app, change: files{"db/a_test.go": src("m/db", "testing")}, packages: "db"},
	"a test and its code": {base: app, change: files{"store/a_test.go": src(), "db/b.go": src()}, packages: "api db probe store"},
	"a cycle":             {base: app, change: files{"db/b.go": src("m/api")}, packages: "api db probe store", edge: "db imports api"},
	"other files":         {base: app, change: files{"README": "x", "db/a.yaml": "x", "c/a.c": "", "db/go.sum": ""}, unplaced: "README c/a.c db/a.yaml db/go.sum"},
	"no module":           {base: files{"a.go": src()}, change: files{"a.go": src() + edit}, unplaced: "a.go"},
	"broken imports":      {base: app, change: files{"lone/a.go": "package p\nimport ("}, packages: "lone", unplaced: "lone/a.go"},
	"mended imports":      {base: with(app, files{"lone/a.go": "?"}), change: files{"lone/a.go": src()}, packages: "lone"},
	"odd imports":         {base: app, change: files{"lone/a.go": src("", "/", "/a", "../db", "m/../..")}, packages: "lone"},

	"an added package":   {base: app, change: files{"_new/a.go": src()}, packages: "_new", modules: ".", reshapes: true},
	"an awaited package": {base: with(app, files{"lone/a.go": src("m/new")}), change: files{"new/a.go": src()}, packages: "lone new", modules: ".", reshapes: true},
	"a deleted package":  {base: app, change: files{"store/a.go": gone}, packages: "api store", reshapes: true},
	"a moved package":    {base: app, change: files{"store/a.go": gone, "shop/a.go": src("m/db")}, packages: "api shop store", modules: ".", edge: "shop imports db"},

	"an import of nothing yet":  {base: app, change: files{"lone/b.go": src("m/new")}, packages: "lone", edge: "lone imports new"},
	"a third-party import":      {base: app, change: files{"lone/b.go": src("os", "t.com/p", "mm/db")}, packages: "lone"},
	"a known import":            {base: app, change: files{"store/b.go": src("m/db"), "store/b_test.go": src("m/db")}, packages: "api store"},
	"a test's new import":       {base: app, change: files{"lone/a_test.go": src("m/db")}, packages: "lone", edge: "the tests of lone import db"},
	"an import leaves the test": {base: app, change: files{"probe/a.go": src("m/db")}, packages: "probe user", edge: "probe imports db"},
	"an import moves to a test": {base: app, change: files{"store/a.go": src(), "store/a_test.go": src("m/db")}, packages: "api store", reshapes: true},

	"embedded files": {base: embedding, change: files{"web/static/.x/y": "", "web/a b.txt": "", "web/1.sql": "", "web/no.txt": "", "web/x/1.sql": ""},
		packages: "cmd web", unplaced: "web/no.txt web/x/1.sql", reach: map[string]Reach{"cmd": {1, "edits web/1.sql, which affects web, which it imports"}}},
	"two owners":         {base: embedding, change: files{"web/sub/a.go": src() + edit}, packages: "cmd web web/sub"},
	"embedded by a test": {base: embedding, change: files{"web/golden/a": ""}, packages: "web"},
	"a new pattern":      {base: app, change: files{"lone/a.go": src("embed") + "//go:embed x\n", "lone/x": ""}, packages: "lone", edge: "lone embeds x"},

	"testdata":          {base: with(app, files{"store/s/a.go": src(), "store-x/a.go": src()}), change: files{"store/testdata/x": ""}, packages: "api store store/s"},
	"broken testdata":   {base: app, change: files{"lone/testdata/a.go": "?"}, packages: "lone lone/testdata", modules: ".", reshapes: true},
	"nobody's testdata": {base: with(app, files{"testdata/x": ""}), change: files{"docs/testdata/x": ""}, unplaced: "docs/testdata/x"},

	"native sources":    {base: native, change: files{"asm/a_arm64.s": "#include \"textflag.h\"\n", "asm/a.syso": ""}, packages: "asm"},
	"a distant header":  {base: native, change: files{"a/a.h": edit}, packages: "a b cmd", reach: map[string]Reach{"b": {1, "edits a/a.h, which it includes"}}},
	"loose headers":     {base: native, change: files{"inc/one.h": native["inc/one.h"] + edit, "inc/unused.h": ""}, packages: "b cmd", unplaced: "inc/unused.h"},
	"a new include":     {base: native, change: files{"asm/a.c": "#include \"a.h\"\n"}, packages: "asm", edge: "asm includes a.h"},
	"a local include":   {base: native, change: files{"a/a.c": "#include \"a.h\"\n"}, packages: "a"},
	"symlinks":          {base: linked, change: files{"a/b.go": src()}, packages: "a b c d"},
	"a link's target":   {base: linked, change: files{"shared/a.in": src("m/z") + edit}, packages: "e"},
	"a link's imports":  {base: linked, change: files{"z/b.go": src()}, packages: "e z"},
	"a redirected link": {base: linked, change: files{"c": symlink + "z"}, packages: "c d", edge: "c links to z"},

	"a replaced module":   {base: several, change: files{"lib/b.go": src()}, packages: "lib mid"},
	"a later Go's go.mod": {base: with(several, files{"mid/go.mod": several["mid/go.mod"] + "novel (\nx\n)\n"}), change: files{"lib/b.go": src()}, packages: "lib mid"},
	"a shared path":       {base: with(several, files{"dup/go.mod": "module y/lib\n", "dup/a.go": src()}), change: files{"dup/b.go": src()}, packages: "dup mid"},
	"go.sum":              {base: several, change: files{"lib/go.sum": "x"}, packages: "lib mid mid/b top", modules: "lib mid top"},
	"go.mod": {base: several, change: files{"go.mod": "module m\ngo 1.22\n"}, packages: ".", modules: ".",
		reach: map[string]Reach{".": {0, "edits go.mod of its module"}}},
	"a broken go.mod":   {base: several, change: files{"go.mod": "module m\n?"}, packages: ".", modules: ".", unplaced: "go.mod"},
	"an added go.mod":   {base: several, change: files{"mid/b/go.mod": "module n\n"}, packages: "mid mid/b top", modules: "mid mid/b top", reshapes: true},
	"a deleted go.mod":  {base: several, change: files{"top/go.mod": gone}, packages: ". top", modules: ". top", reshapes: true},
	"a new requirement": {base: several, change: files{"go.mod": "module m\nrequire x/lib v1.0.0\n"}, packages: ".", modules: ".", edge: "the module . requires the module lib"},
	"vendored code":     {base: with(app, files{"lone/a.go": src("t/p"), "vendor/t/p/a.go": src()}), change: files{"vendor/t/p/b.go": src()}, packages: "lone vendor/t/p"},
	"modules.txt":       {base: several, change: files{"top/vendor/modules.txt": ""}, packages: "top", modules: "top"},

	"a shared build list":  {base: workspace, change: files{"a/go.mod": "module x/a\nrequire t/p v1.1.0\n"}, packages: "a b", modules: "a b"},
	"the same build list":  {base: workspace, change: files{"a/go.mod": workspace["a/go.mod"] + "go 1.22\n"}, packages: "a", modules: "a"},
	"go.work":              {base: workspace, change: files{"go.work": "use ./a\nuse ./d\n"}, packages: "a b c d", modules: "a b c d", reshapes: true},
	"go.work.sum":          {base: workspace, change: files{"go.work.sum": ""}, packages: "a b c", modules: "a b c"},
	"a later Go's go.work": {base: with(workspace, files{"go.work": "novel x\nuse ./a\n"}), change: files{"go.work.sum": ""}, packages: "a", modules: "a"},
	"a broken go.work":     {base: workspace, change: files{"go.work": "use ("}, packages: "a b c", modules: "a b c", unplaced: "go.work", reshapes: true},
	"a workspace replaces": {base: with(workspace, files{"go.work": "use ./a\nreplace t/p => ./c\n"}), change: files{"c/b.go": src()}, packages: "a c"},
	"a workspace vendors":  {base: with(workspace, files{"vendor/t/p/a.go": src()}), change: files{"vendor/t/p/b.go": src()}, packages: "a vendor/t/p"},
}
