package auth

import "github.com/nats-io/jwt/v2"

// How the mirror in AUDIT reaches the history in CORE. They are the External of its configuration.
const (
	MirrorAPIPrefix     = "weft.mirror.api"
	MirrorDeliverPrefix = "weft.mirror.deliver"
)

const historyStream = "WEFT_HISTORY"

// shareHistory opens what a mirror uses, and nothing of any other stream.
func shareHistory(core, audit *jwt.AccountClaims) {
	share := func(kind jwt.ExportType, subject, local string) {
		core.Exports.Add(&jwt.Export{Type: kind, Subject: jwt.Subject(subject)})
		audit.Imports.Add(&jwt.Import{
			Type: kind, Account: core.Subject, Subject: jwt.Subject(subject), LocalSubject: jwt.RenamingSubject(local),
		})
	}
	for _, call := range []string{".CONSUMER.CREATE." + historyStream, ".CONSUMER.DELETE." + historyStream + ".*"} {
		share(jwt.Service, "$JS.API"+call, MirrorAPIPrefix+call)
	}
	share(jwt.Stream, MirrorDeliverPrefix+".>", "")

	// Without flow control the mirror stalls after a few MiB. Servers name it in one of two ways.
	share(jwt.Service, "$JS.FC."+historyStream+".*.*", "")
	share(jwt.Service, "$JS.FC.*.*."+historyStream+".*.*", "")
}
