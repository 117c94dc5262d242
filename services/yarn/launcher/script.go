package launcher

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// addOpens is what YARN gives Java 17 and later. The first flag makes Java 8 pass over the others.
const addOpens = "-XX:+IgnoreUnrecognizedVMOptions --add-opens=java.base/java.lang=ALL-UNNAMED " +
	"--add-exports=java.base/sun.net.dns=ALL-UNNAMED --add-exports=java.base/sun.net.util=ALL-UNNAMED"

var mention = regexp.MustCompile(`\$\{?([A-Za-z_][A-Za-z0-9_]*)`)

// script returns what bash runs. As in YARN, nothing is escaped: values are parsed once, as quoted
// strings, and the command twice. Applications quote for exactly that.
func script(command string, own map[string]string, logDir string) string {
	expand := strings.NewReplacer("<LOG_DIR>", logDir, "<CPS>", ":", "<ADD_OPENS>", addOpens, "{{", "$", "}}", "").Replace
	var text strings.Builder
	exported := map[string]bool{}
	var export func(name string)
	export = func(name string) {
		value, ok := own[name]
		if !ok || exported[name] {
			return
		}
		exported[name], value = true, expand(value)
		for _, match := range mention.FindAllStringSubmatch(value, -1) {
			export(match[1])
		}
		fmt.Fprintf(&text, "export %s=\"%s\"\n", name, value)
	}
	for _, name := range slices.Sorted(maps.Keys(own)) {
		export(name)
	}
	fmt.Fprintf(&text, "exec \"$BASH\" -c \"%s\"\n", expand(command))
	return text.String()
}
