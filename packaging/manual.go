package main

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"sheaf/internal/cli"
)

// manualPages has a page for a command and for each below it. Package cobra/doc does not serve: it reads help
// as Markdown, which loses its columns and asterisks, and it shows a flag's zero value in place of its argument.
func manualPages(command *cobra.Command, date time.Time) []file {
	var p page
	p.add(".TH %s 1 %s \"Sheaf %s\" \"Sheaf Manual\"\n.nh\n.ad l\n", strings.ToUpper(pageName(command)), date.Format(time.DateOnly), cli.Release)
	p.describe(command)
	pages := []file{{pageName(command) + ".1", plain, p.Bytes()}}
	for _, child := range children(command) {
		pages = append(pages, manualPages(child, date)...)
	}
	return pages
}

func pageName(command *cobra.Command) string {
	return strings.ReplaceAll(command.CommandPath(), " ", "-")
}

func children(command *cobra.Command) []*cobra.Command {
	return slices.DeleteFunc(slices.Clone(command.Commands()), func(c *cobra.Command) bool { return !c.IsAvailableCommand() })
}

// page is roff, with the macros of man(7).
type page struct{ bytes.Buffer }

func (p *page) add(format string, args ...any) { fmt.Fprintf(&p.Buffer, format, args...) }

func (p *page) describe(command *cobra.Command) {
	p.add(".SH NAME\n%s \\- %s\n", escape(pageName(command)), escape(command.Short))
	arguments := strings.TrimPrefix(command.UseLine(), command.CommandPath())
	if command.HasAvailableSubCommands() {
		arguments = " COMMAND"
	}
	p.add(".SH SYNOPSIS\n\\fB%s\\fR%s\n", escape(command.CommandPath()), escape(arguments))
	p.WriteString(".SH DESCRIPTION\n")
	p.text(cmp.Or(command.Long, command.Short+"."))
	p.commands(children(command))
	p.options(command.LocalFlags())
	if command.HasExample() {
		p.WriteString(".SH EXAMPLES\n")
		p.verbatim(command.Example)
	}
	p.WriteString(".SH SEE ALSO\n")
	if !command.HasParent() {
		p.WriteString("The whole manual, from README.md on: in /usr/share/doc/sheaf, or in the archive that had this page.\n")
	}
	var above []string
	command.VisitParents(func(c *cobra.Command) { above = append(above, reference(c)) })
	if above != nil {
		p.add("%s\n", strings.Join(above, ", "))
	}
}

func reference(command *cobra.Command) string {
	return `\fB` + escape(pageName(command)) + `\fR(1)`
}

func (p *page) commands(commands []*cobra.Command) {
	if len(commands) > 0 {
		p.WriteString(".SH COMMANDS\n")
	}
	group := ""
	for _, command := range commands {
		if command.GroupID != group {
			group = command.GroupID
			p.subsection(cmp.Or(group, "Others"))
		}
		p.add(".TP\n%s\n%s\n", reference(command), escape(command.Short))
	}
}

// options has the headings of --help, in their order.
func (p *page) options(flags *pflag.FlagSet) {
	type group struct{ title, place string }
	groups := map[group][]*pflag.Flag{}
	flags.VisitAll(func(flag *pflag.Flag) {
		g := group{"Other flags", "~"}
		if given := flag.Annotations["group"]; given != nil {
			g = group{given[0], given[1]}
		}
		if !flag.Hidden {
			groups[g] = append(groups[g], flag)
		}
	})
	if len(groups) > 0 {
		p.WriteString(".SH OPTIONS\n")
	}
	for _, g := range slices.SortedFunc(maps.Keys(groups), func(a, b group) int { return cmp.Compare(a.place, b.place) }) {
		if len(groups) > 1 {
			p.subsection(g.title)
		}
		for _, flag := range groups[g] {
			p.option(flag)
		}
	}
}

func (p *page) subsection(heading string) {
	p.add(".SS %s\n", escape(strings.TrimSuffix(heading, ":")))
}

func (p *page) option(flag *pflag.Flag) {
	// The flag's line in --help has its names, its argument, and then its usage with any default.
	alone := pflag.NewFlagSet("", pflag.ContinueOnError)
	alone.AddFlag(flag)
	head, usage, _ := strings.Cut(strings.TrimSpace(alone.FlagUsages()), "  ")
	names, argument, _ := strings.Cut(head, "--"+flag.Name)
	p.add(".TP\n\\fB%s\\fI%s\\fR\n%s\n", escape(names+"--"+flag.Name), escape(argument), escape(strings.TrimSpace(usage)))
}

// text fills paragraphs, except for those that have an indented line.
func (p *page) text(help string) {
	for i, paragraph := range strings.Split(strings.TrimSpace(help), "\n\n") {
		if i > 0 {
			p.WriteString(".PP\n")
		}
		if lines := "\n" + paragraph; strings.Contains(lines, "\n ") || strings.Contains(lines, "\n\t") {
			p.verbatim(paragraph)
		} else {
			p.add("%s\n", escape(paragraph))
		}
	}
}

func (p *page) verbatim(lines string) {
	p.add(".EX\n%s\n.EE\n.nh\n", escape(strings.ReplaceAll(lines, "\t", "  "))) // .EE turns hyphenation on again
}

// special are the characters that roff would act on, or print as ones that a shell does not take.
var special = map[rune]string{'\\': `\e`, '-': `\-`, '\'': `\(aq`, '`': `\(ga`, '"': `\(dq`, '^': `\(ha`, '~': `\(ti`}

func escape(text string) string {
	var out strings.Builder
	for i, r := range text {
		switch {
		case special[r] != "":
			out.WriteString(special[r])
		case r == '.' && (i == 0 || text[i-1] == '\n'):
			out.WriteString(`\&.`)
		case r > '~':
			fmt.Fprintf(&out, `\[u%04X]`, r)
		default:
			out.WriteRune(r)
		}
	}
	return out.String()
}
