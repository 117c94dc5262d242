package auth

// How AUDIT reaches the history in CORE.
const (
	MirrorAPIPrefix     = "weft.mirror.api"
	MirrorDeliverPrefix = "weft.mirror.deliver"
)
