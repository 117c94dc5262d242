// Package weftv1 owns the messages of Weft's public protocol, which docs/reference/protocol.md describes.
package weftv1
