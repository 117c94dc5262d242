// Package relay owns a node's listener for Hadoop's masters, which dial each container's node by its own
// name. It passes their bytes to the gateway, and reads none of them.
package relay

// The attributes of a node that has a listener.
const (
	Attribute = "yarn.listener" // its HOST:PORT
	Flag      = "yarn"          // "true", for asks to require
)
