package api

import (
	"maps"
	"path"
	"slices"
	"time"

	"sheaf/client"
	"sheaf/internal/refusal"
	"sheaf/internal/server/present"
	"sheaf/internal/server/store"
	"sheaf/internal/spec"
)

func (c *call) listBundles() error {
	var listed []client.Bundle
	err := c.Read(func() error {
		own := c.Bundles[c.grant.Name]
		for _, name := range slices.Sorted(maps.Keys(own)) {
			listed = append(listed, showBundle(name, own[name]))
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
	c.Collecting.Lock()
	defer c.Collecting.Unlock()
	b := store.Bundle{List: request.List, Updated: time.Now().UnixMicro()}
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
	return c.reply(showBundle(name, b))
}

func (c *call) removeBundle() error {
	c.Collecting.Lock()
	defer c.Collecting.Unlock()
	name := c.r.PathValue("bundle")
	freed, err := c.setBundle(name, nil)
	if err != nil {
		return err
	}
	return c.reply(client.RemovedBundle{Name: name, Freed: freed})
}

// setBundle replaces or removes one of the caller's bundles, and frees what only the old one
// needed. The caller holds Collecting.
func (c *call) setBundle(name string, b *store.Bundle) (freed int64, err error) {
	var old string
	err = c.Do(func() error {
		if old = c.Bundles[c.grant.Name][name].List; old == "" && b == nil {
			return refusal.New(client.CodeNotFound, "there is no bundle %s; `sheaf data list` lists them", name)
		}
		c.SetBundle(c.grant.Name, name, b)
		return nil
	})
	if err != nil || old == "" || b != nil && b.List == old {
		return 0, err
	}
	if freed, err = c.FreeInputs(old); err != nil { // the change stands, and the blobs go as orphans
		c.Log.Warn("freeing a bundle's files", "name", name, "error", err)
	}
	return freed, nil
}

// resolveBundles finds the lists that the caller's bundles have now or, if the request repeats a
// submission, had then.
func (c *call) resolveBundles(names []string, key string) (resolved []spec.Bundle, err error) {
	switch {
	case len(names) == 0:
		return nil, nil
	case c.private:
		return nil, refusal.New(client.CodeInvalid, "--data needs a grid to keep the bundle, and this job runs on this machine alone: "+
			"use --input, which works here too")
	case len(names) > spec.MaxPaths:
		return nil, refusal.New(client.CodeInvalid, "a job can use %d bundles", spec.MaxPaths)
	}
	err = c.Read(func() error {
		var before []spec.Bundle
		if earlier, repeated := c.Core.Submitted(c.grant.Name, key); repeated {
			before = c.Core.Spec(earlier).Run.Bundles
		}
		for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
			list := c.Bundles[c.grant.Name][name].List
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

func showBundle(name string, b store.Bundle) client.Bundle {
	return client.Bundle{Name: name, Size: b.Size, Files: b.Files, Updated: present.Instant(b.Updated)}
}
