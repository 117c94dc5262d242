// Package hadooppb owns the part of Hadoop's wire format that the gateway speaks. It is not part of Weft's API.
package hadooppb
