package server

import (
	"maps"
	"path"
	"slices"
	"time"

	"sheaf/client"
	"sheaf/internal/refusal"
	"sheaf/internal/spec"
)

// bundle is what a name stands for.
type bundle struct {
	List  string `cbor:"1,keyasint"`
	Size  int64  `cbor:"2,keyasint,omitempty"`
	Files int64  `cbor:"3,keyasint,omitempty"`
	// Updated is in Unix microseconds.
	Updated int64 `cbor:"4,keyasint"`
}

func (b bundle) present(name string) client.Bundle {
	return client.Bundle{Name: name, Size: b.Size, Files: b.Files, Updated: time.UnixMicro(b.Updated).UTC()}
}

// bundleFact gives a user's name a bundle or, without one, removes it.
type bundleFact struct {
	Owner  string  `cbor:"1,keyasint"`
	Name   string  `cbor:"2,keyasint"`
	Bundle *bundle `cbor:"3,keyasint,omitempty"`
}

// bundles is the sum of the facts, by owner and then by name.
type bundles map[string]map[string]bundle

func (b bundles) apply(f bundleFact) {
	switch {
	case f.Bundle == nil:
		delete(b[f.Owner], f.Name)
	case b[f.Owner] == nil:
		b[f.Owner] = map[string]bundle{f.Name: *f.Bundle}
	default:
		b[f.Owner][f.Name] = *f.Bundle
	}
}

func (c *call) listBundles() error {
	var listed []client.Bundle
	err := c.read(func() error {
		own := c.bundles[c.grant.Name]
		for _, name := range slices.Sorted(maps.Keys(own)) {
			listed = append(listed, own[name].present(name))
		}
		return nil
	})
	if err != nil {
		return err
	}
	return replyLines(c, listed)
}

func (c *call) putBundle() error {
	var request struct {
		List string `json:"list"`
	}
	name := c.r.PathValue("bundle")
	if err := spec.CheckBundleName(name); err != nil {
		return refusal.Invalid(err)
	} else if err := c.decode(&request); err != nil {
		return err
	}
	c.collecting.Lock()
	defer c.collecting.Unlock()
	b := bundle{List: request.List, Updated: time.Now().UnixMicro()}
	err := c.measurer().EachVerified(b.List, 1, func(files []spec.File) error {
		seen := make(map[string]bool, len(files))
		for _, f := range files {
			switch clean := path.Clean(f.Path); {
			case spec.TopOf(clean) != name || clean == name && !f.IsDir():
				return refusal.New(client.CodeInvalid, "%s is not under %s/, as a bundle's files must be", f.Path, name)
			case seen[clean]:
				return refusal.New(client.CodeInvalid, "%s is listed twice", f.Path)
			default:
				seen[clean] = true
			}
			if !f.IsDir() {
				b.Size, b.Files = b.Size+f.Size, b.Files+1
			}
		}
		return nil
	})
	if err == nil {
		_, err = c.setBundle(name, &b)
	}
	if err != nil {
		return err
	}
	return c.reply(b.present(name))
}

func (c *call) removeBundle() error {
	c.collecting.Lock()
	defer c.collecting.Unlock()
	name := c.r.PathValue("bundle")
	freed, err := c.setBundle(name, nil)
	if err != nil {
		return err
	}
	return c.reply(client.RemovedBundle{Name: name, Freed: freed})
}

// setBundle replaces or removes one of the caller's bundles, and frees what only the old one
// needed. The caller holds collecting.
func (c *call) setBundle(name string, b *bundle) (freed int64, err error) {
	var old string
	err = c.do(func() error {
		if old = c.bundles[c.grant.Name][name].List; old == "" && b == nil {
			return refusal.New(client.CodeNotFound, "there is no bundle %s; `sheaf data list` lists them", name)
		}
		fact := bundleFact{c.grant.Name, name, b}
		c.bundles.apply(fact)
		c.bundleFacts = append(c.bundleFacts, fact)
		return nil
	})
	if err != nil || old == "" || b != nil && b.List == old {
		return 0, err
	}
	unused := c.contents.NewSet()
	if err = unused.AddInputs(old); err == nil {
		freed, err = c.sweep(unused.Names())
	}
	if err != nil { // the change stands, and the blobs go as orphans
		c.log.Warn("freeing a bundle's files", "name", name, "error", err)
	}
	return freed, nil
}

// resolveBundles finds the lists that the caller's bundles have now or, if the request repeats a
// submission, had then.
func (c *call) resolveBundles(names []string, key string) (resolved []spec.Bundle, err error) {
	switch {
	case len(names) == 0:
		return nil, nil
	case c.server.config.Private:
		return nil, refusal.New(client.CodeInvalid, "--data needs a grid to keep the bundle, and this job runs on this machine alone: "+
			"use --input, which works here too")
	case len(names) > spec.MaxPaths:
		return nil, refusal.New(client.CodeInvalid, "a job can use %d bundles", spec.MaxPaths)
	}
	err = c.read(func() error {
		var before []spec.Bundle
		if earlier, repeated := c.core.Submitted(c.grant.Name, key); repeated {
			before = c.core.Spec(earlier).Run.Bundles
		}
		for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
			list := c.bundles[c.grant.Name][name].List
			if i := slices.IndexFunc(before, func(b spec.Bundle) bool { return b.Name == name }); i >= 0 {
				list = before[i].List
			}
			if err := spec.CheckBundleName(name); err != nil {
				return refusal.New(client.CodeInvalid, "%v; --data takes the name of a bundle, and --input a path", err)
			} else if list == "" {
				return refusal.New(client.CodeInvalid, "there is no bundle %s: store it with `sheaf data put %[1]s PATH`, or see `sheaf data list`", name)
			}
			resolved = append(resolved, spec.Bundle{Name: name, List: list})
		}
		return nil
	})
	return resolved, err
}
