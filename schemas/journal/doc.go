// Package journalpb owns what a cluster stores: commands, events, snapshots and backups. It is not part of Weft's API,
// but what one version wrote, every later one must read.
package journalpb
