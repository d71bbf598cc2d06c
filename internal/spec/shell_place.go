package spec

import (
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// This file finds the quoting around each placeholder of a shell script.

// maxScriptNesting bounds the brackets and quotes that the parser recurses on.
const maxScriptNesting = 20_000

// maxQuoteDepth bounds the quotes and substitutions around one placeholder. Each
// visits all the placeholders inside it, so this keeps the work linear.
const maxQuoteDepth = 64

// marker stands in for a placeholder while the script is parsed.
const marker = "sheaf_value"

// quoting is the kind of shell text that surrounds a placeholder.
type quoting int

const (
	unquoted quoting = iota
	doubleQuoted
	singleQuoted
	arithmetic
	verbatim // a quoted here-document, or $'...'
)

// place is where a placeholder stands in a script.
type place struct {
	offset   int
	depth    int
	quoting  quoting
	escaped  bool
	inScript bool // inside the script of an inner shell, of eval or of trap
	single   bool // where "$@" would not be the script's arguments, each by itself
}

// locate parses the script and finds the place of each placeholder.
func locate(t Template) ([]place, error) {
	var script strings.Builder
	var places []place
	for _, part := range t {
		if part.literal() {
			script.WriteString(part.Text)
			continue
		}
		before := script.String()
		backslashes := len(before) - len(strings.TrimRight(before, `\`))
		places = append(places, place{offset: script.Len(), escaped: backslashes%2 == 1})
		script.WriteString(marker)
	}
	if openers := countAny(script.String(), "({[`!"); openers > maxScriptNesting {
		return nil, fmt.Errorf("the shell command has over %d brackets: put the script in a file", maxScriptNesting)
	}
	file, err := parseScript(script.String())
	if err != nil {
		return nil, fmt.Errorf("the shell command does not parse: %w", err)
	}
	tooDeep := false
	syntax.Walk(file, func(node syntax.Node) bool {
		tooDeep = tooDeep || classify(node, places) > maxQuoteDepth
		return !tooDeep
	})
	if tooDeep {
		return nil, fmt.Errorf("a placeholder stands inside over %d levels of quoting: put the script in a file", maxQuoteDepth)
	}
	markSingle(file, places)
	return places, nil
}

func countAny(text, chars string) (n int) {
	for _, char := range chars {
		n += strings.Count(text, string(char))
	}
	return n
}

// parseScript keeps the offsets of a script's bytes. The parser wants UTF-8, but other bytes than
// ASCII mean nothing to a shell, so any letter can stand for them.
func parseScript(script string) (*syntax.File, error) {
	text := []byte(script)
	for i, b := range text {
		if b >= 0x80 {
			text[i] = 'x'
		}
	}
	return syntax.NewParser().Parse(strings.NewReader(string(text)), "")
}

// classify marks the places within a node. Inner nodes come later, so the
// innermost quoting stands. It returns the depth of the deepest that it marked.
func classify(node syntax.Node, places []place) (depth int) {
	_, substitution := node.(*syntax.CmdSubst)
	mark := func(node syntax.Node, q quoting) {
		inside := within(node, places)
		for i := range inside {
			inside[i].depth++
			depth = max(depth, inside[i].depth)
			if q == singleQuoted && inside[i].quoting == doubleQuoted {
				continue // as in "${x:-'{}'}", where single quotes are only text
			}
			if inside[i].quoting != arithmetic || substitution {
				inside[i].quoting = q
			}
			inside[i].escaped = inside[i].escaped && q != singleQuoted
		}
	}
	for _, operand := range numericOperands(node) {
		if operand != nil {
			mark(operand, arithmetic)
		}
	}
	switch n := node.(type) {
	case *syntax.ParamExp:
		// Quotes around the whole expansion do not reach its pattern.
		if n.Exp != nil && n.Exp.Word != nil && slices.Contains(patternOperators, n.Exp.Op) {
			mark(n.Exp.Word, unquoted)
		}
		if n.Repl != nil {
			for _, word := range []*syntax.Word{n.Repl.Orig, n.Repl.With} {
				if word != nil {
					mark(word, unquoted)
				}
			}
		}
	case *syntax.CmdSubst:
		mark(n, unquoted)
	case *syntax.DblQuoted:
		mark(n, doubleQuoted)
	case *syntax.SglQuoted:
		if n.Dollar {
			mark(n, verbatim)
		} else {
			mark(n, singleQuoted)
		}
	case *syntax.ArithmExp, *syntax.ArithmCmd, *syntax.LetClause, *syntax.CStyleLoop:
		mark(n, arithmetic)
	case *syntax.Redirect:
		if n.Hdoc != nil && n.Word.Lit() != "" && !strings.Contains(n.Word.Lit(), `\`) {
			mark(n.Hdoc, doubleQuoted)
		} else if n.Hdoc != nil {
			mark(n.Hdoc, verbatim)
		}
	case *syntax.CallExpr:
		classifyCall(n, places)
	}
	return depth
}

// classifyCall marks the places that a command reads as shell again.
func classifyCall(n *syntax.CallExpr, places []place) {
	words := literals(n)
	var scripts []*syntax.Word
	switch script := scriptArgument(words); {
	case len(words) == 0:
	case words[0] == "eval", words[0] == "trap":
		scripts = n.Args
	case script > 0 && script < len(words):
		scripts = n.Args[script : script+1]
	}
	for _, word := range scripts {
		inside := within(word, places)
		for i := range inside {
			inside[i].inScript = true
		}
	}
}

// markSingle marks places where "$@" would not do. One of a stretch is enough for a refusal.
func markSingle(file *syntax.File, places []place) {
	mark := func(some []place) {
		if len(some) > 0 {
			some[0].single = true
		}
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		switch n := node.(type) {
		case *syntax.FuncDecl: // which has arguments of its own
			mark(within(n, places))
			return false
		case *syntax.Redirect:
			mark(within(n.Word, places))
		case *syntax.CallExpr:
			if w := literals(n); len(w) > 0 && w[0] == "shift" || len(w) > 1 && w[0] == "set" && (slices.Contains(w, "--") || strings.IndexAny(w[1], "-+") != 0) {
				mark(places[firstAt(n.End(), places):])
			}
		}
		return true
	})
}

// literals has a command's words, of which any that is not plain is empty.
func literals(n *syntax.CallExpr) []string {
	words := make([]string, len(n.Args))
	for i, word := range n.Args {
		words[i] = word.Lit()
	}
	return words
}

var (
	patternOperators = []syntax.ParExpOperator{syntax.RemSmallPrefix, syntax.RemLargePrefix, syntax.RemSmallSuffix, syntax.RemLargeSuffix}
	numericTests     = []syntax.BinTestOperator{syntax.TsEql, syntax.TsNeq, syntax.TsLeq, syntax.TsGeq, syntax.TsLss, syntax.TsGtr}
)

// numericOperands lists the parts of a node that bash, which is /bin/sh on many
// machines, evaluates as arithmetic although no (( )) surrounds them. Some may be nil.
func numericOperands(node syntax.Node) []syntax.Node {
	switch n := node.(type) {
	case *syntax.ParamExp:
		if n.Slice != nil {
			return []syntax.Node{n.Index, n.Slice.Offset, n.Slice.Length}
		}
		return []syntax.Node{n.Index}
	case *syntax.Assign:
		return []syntax.Node{n.Index}
	case *syntax.ArrayElem:
		return []syntax.Node{n.Index}
	case *syntax.BinaryTest:
		if slices.Contains(numericTests, n.Op) {
			return []syntax.Node{n.X, n.Y}
		}
	}
	return nil
}

func within(node syntax.Node, places []place) []place {
	return places[firstAt(node.Pos(), places):firstAt(node.End(), places)]
}

func firstAt(pos syntax.Pos, places []place) int {
	i, _ := slices.BinarySearchFunc(places, int(pos.Offset()), func(p place, offset int) int { return p.offset - offset })
	return i
}
