package agent

// maxObject is the largest JSON object that is read.
const maxObject = 8 << 20

// A splitter finds the JSON objects that start a line, alone or in an array,
// among other text. It only matches braces; decoding judges the rest.
type splitter struct {
	object            []byte
	depth             int
	inString, escaped bool
	// midLine is set past a line's first byte, and prose once it can't start an object.
	midLine, prose bool
	// skipped is set by any text that is no part of an object or of its array.
	skipped bool
}

// split calls found for each object that p completes, with nil for one that is too large.
func (s *splitter) split(p []byte, found func(object []byte)) {
	for _, c := range p {
		// No agent writes either within an object, so what was open was only text.
		if c == '{' && !s.midLine || c == '\n' && s.inString {
			s.skipped = s.skipped || s.depth > 0
			s.depth, s.inString, s.escaped = 0, false, false
		}
		s.midLine = c != '\n'
		if !s.midLine {
			s.prose = false
		}
		if s.depth == 0 {
			switch c {
			case '{':
			case ' ', '\t', '\r', '\n', '[', ',', 0xef, 0xbb, 0xbf: // the last three are a byte-order mark
				continue
			default:
				s.prose = true
			}
			if s.prose {
				s.skipped = s.skipped || c != ']'
				continue
			}
			s.object = s.object[:0]
		}
		if len(s.object) <= maxObject {
			s.object = append(s.object, c)
		}
		switch {
		case s.escaped:
			s.escaped = false
		case s.inString:
			s.escaped, s.inString = c == '\\', c != '"'
		case c == '"':
			s.inString = true
		case c == '{':
			s.depth++
		case c == '}':
			s.depth--
			if s.depth == 0 && len(s.object) > maxObject {
				found(nil)
			} else if s.depth == 0 {
				found(s.object)
			}
		}
	}
}
