package request

import (
	"slices"
	"strconv"
	"strings"
)

// Resource is one entry of -l, under its full name.
type Resource struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// The types of resources, as qconf shows them.
const (
	Time    = "TIME"
	Memory  = "MEMORY"
	Integer = "INT"
	Text    = "STRING"
	Host    = "HOST"
	Boolean = "BOOL"
)

// Complex is a resource that every grid has.
type Complex struct {
	Name, Shortcut, Type string
	// Reserves is set if it is one of the many names for the memory that a job needs.
	Reserves bool
	// limit is the option of ulimit that enforces it, in units of so many bytes or seconds, and for each
	// slot if so.
	limit   string
	unit    int64
	perSlot bool
}

// Complexes are in the order of their names, so each hard limit is set before the soft one.
var Complexes = []Complex{
	{Name: "arch", Shortcut: "a", Type: Text},
	{Name: "gpu", Shortcut: "gpus", Type: Integer},
	{Name: "h_core", Type: Memory, limit: "-c", unit: 512},
	{Name: "h_cpu", Type: Time, limit: "-t", unit: 1, perSlot: true},
	{Name: "h_data", Type: Memory, Reserves: true, limit: "-d", unit: 1024, perSlot: true},
	{Name: "h_fsize", Type: Memory, limit: "-f", unit: 512},
	{Name: "h_rss", Type: Memory, Reserves: true},
	{Name: "h_rt", Type: Time},
	{Name: "h_stack", Type: Memory, limit: "-s", unit: 1024},
	{Name: "h_vmem", Type: Memory, Reserves: true, limit: "-v", unit: 1024, perSlot: true},
	{Name: "hostname", Shortcut: "h", Type: Host},
	{Name: "m_mem_free", Shortcut: "mfree", Type: Memory, Reserves: true},
	{Name: "mem_free", Shortcut: "mf", Type: Memory, Reserves: true},
	{Name: "mem_total", Shortcut: "mt", Type: Memory},
	{Name: "num_proc", Shortcut: "p", Type: Integer},
	{Name: "qname", Shortcut: "q", Type: Text},
	{Name: "ram_free", Type: Memory, Reserves: true},
	{Name: "replicate", Type: Boolean},
	{Name: "s_core", Type: Memory, limit: "-S -c", unit: 512},
	{Name: "s_cpu", Type: Time, limit: "-S -t", unit: 1, perSlot: true},
	{Name: "s_data", Type: Memory, Reserves: true, limit: "-S -d", unit: 1024, perSlot: true},
	{Name: "s_fsize", Type: Memory, limit: "-S -f", unit: 512},
	{Name: "s_rss", Type: Memory, Reserves: true},
	{Name: "s_rt", Type: Time},
	{Name: "s_stack", Type: Memory, limit: "-S -s", unit: 1024},
	{Name: "s_vmem", Type: Memory, Reserves: true, limit: "-S -v", unit: 1024, perSlot: true},
	{Name: "slots", Shortcut: "s", Type: Integer},
	{Name: "virtual_free", Shortcut: "vf", Type: Memory, Reserves: true},
}

// Complex is the zero value for a resource that is a grid's own, or unknown.
func (r Resource) Complex() Complex {
	if i := slices.IndexFunc(Complexes, func(c Complex) bool { return r.Name == c.Name || r.Name == c.Shortcut && r.Name != "" }); i >= 0 {
		return Complexes[i]
	}
	return Complex{}
}

func (r Resource) String() string { return r.Name + "=" + r.Value }

// Number is its value in seconds, bytes or pieces. A Boolean is 0 or 1.
func (r Resource) Number() (int64, error) {
	kind, value := r.Complex().Type, strings.ToLower(r.Value)
	switch {
	case kind == Time:
		if seconds, ok := parseTime(value); ok {
			return seconds, nil
		}
		return 0, Rejected("attribute %q is not a time value", r.Name)
	case kind == Memory:
		if bytes, ok := parseMemory(r.Value); ok {
			return bytes, nil
		}
		return 0, Rejected("attribute %q is not a memory value", r.Name)
	case value == "true":
		return 1, nil
	case value == "false":
		return 0, nil
	}
	n, err := strconv.ParseUint(value, 10, 31)
	if kind == Boolean && (err != nil || n > 1) {
		return 0, Rejected("attribute %q is not a boolean value", r.Name)
	} else if err != nil {
		return 0, Rejected("attribute %q is not an integer value", r.Name)
	}
	return int64(n), nil
}

// add takes the argument of -l. A resource that is named again gets the later value.
func (w *Wishes) add(list string) {
	for _, entry := range List(list) {
		r, valued := Resource{}, false
		if r.Name, r.Value, valued = strings.Cut(entry, "="); !valued {
			r.Value = "true"
		}
		if known := r.Complex(); known.Name != "" {
			r.Name = known.Name
		}
		if i := slices.IndexFunc(w.Resources, func(old Resource) bool { return old.Name == r.Name }); i >= 0 {
			w.Resources[i] = r
		} else if len(w.Resources) <= maxResources {
			w.Resources = append(w.Resources, r)
		}
	}
}

// maxResources bounds the resources that a job asks for.
const maxResources = 100

// List writes its resources as -l takes them.
func (w *Wishes) List() string {
	entries := make([]string, len(w.Resources))
	for i, r := range w.Resources {
		entries[i] = r.String()
	}
	return strings.Join(entries, ",")
}
