package queueimport

import (
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"strings"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/weftrm/weft/services/internal/config/yamlfile"
)

const (
	maxFile    = 8 << 20
	maxNesting = 64
)

type element struct {
	name       string
	line       int
	attributes map[string]string
	text       []byte // its own, without comments
	children   []*element
}

func (e *element) setting() *setting {
	return &setting{name: "<" + e.name + ">", value: string(e.text), line: e.line}
}

// readXML returns a file's top element.
func readXML(path string) (*element, error) {
	data, err := yamlfile.Read(path)
	if err != nil {
		return nil, err
	} else if len(data) > maxFile {
		return nil, yamlfile.Errorf(path, 0, "the file is larger than the limit, %d MiB", maxFile>>20)
	}
	decoder := xml.NewDecoder(bytes.NewReader(data))
	decoder.CharsetReader = declared
	document := new(element)
	for open := []*element{document}; ; {
		line, _ := decoder.InputPos()
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			break
		} else if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok {
			return nil, malformed(path, syntax, line, open[len(open)-1])
		} else if err != nil {
			return nil, yamlfile.Errorf(path, line, "%w", err)
		}
		inner := open[len(open)-1]
		switch token := token.(type) {
		case xml.StartElement:
			if len(open) > maxNesting {
				return nil, yamlfile.Errorf(path, line, "elements go %d deep at most", maxNesting)
			}
			e := &element{name: token.Name.Local, line: line, attributes: attributesOf(token)}
			inner.children, open = append(inner.children, e), append(open, e)
		case xml.EndElement:
			open = open[:len(open)-1]
		case xml.CharData:
			if text := bytes.TrimSpace(token); inner == document && len(text) > 0 {
				return nil, yamlfile.Errorf(path, line, "not well-formed XML: %.40q is outside any element", text)
			}
			inner.text = append(inner.text, token...)
		}
	}
	switch len(document.children) {
	case 0:
		return nil, yamlfile.Errorf(path, 0, "not well-formed XML: the file has no element")
	case 1:
		return document.children[0], nil
	}
	return nil, yamlfile.Errorf(path, document.children[1].line, "not well-formed XML: a second top element starts here")
}

// malformed points at what was never closed, where the decoder would point at the end of the file.
func malformed(path string, err *xml.SyntaxError, tokenLine int, inner *element) error {
	switch {
	case err.Msg != "unexpected EOF":
		return yamlfile.Errorf(path, err.Line, "not well-formed XML: %.200s", printable(err.Msg))
	case tokenLine == err.Line && inner.line != 0:
		return yamlfile.Errorf(path, inner.line, "not well-formed XML: <%s> is never closed", inner.name)
	}
	return yamlfile.Errorf(path, tokenLine, "not well-formed XML: what starts here is never closed; a declaration ends in ?>, and a comment in -->")
}

// declared decodes what follows an XML declaration.
func declared(label string, rest io.Reader) (io.Reader, error) {
	if strings.HasPrefix(strings.ToLower(label), "utf-16") { // decoded already, or the declaration could not have been read
		return rest, nil
	}
	encoding, err := htmlindex.Get(label)
	if err != nil {
		return nil, err
	}
	return encoding.NewDecoder().Reader(rest), nil
}

// attributesOf leaves out namespaces and their attributes, which are XML's business.
func attributesOf(start xml.StartElement) map[string]string {
	attributes := map[string]string{}
	for _, a := range start.Attr {
		if a.Name.Space == "" && a.Name.Local != "xmlns" {
			attributes[a.Name.Local] = a.Value
		}
	}
	return attributes
}
