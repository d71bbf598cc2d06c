package home

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
)

func TestLatestLoginIsTheDefault(t *testing.T) {
	h := Home(filepath.Join(t.TempDir(), "new"))
	if _, err := h.Login(""); !errors.Is(err, ErrNoLogin) {
		t.Errorf("in an empty home: got %v", err)
	}
	want := func(err error, token string) {
		t.Helper()
		if login, loginErr := h.Login(""); err != nil || login.Token != token {
			t.Errorf("got %+v, %v, want the token %s", login, errors.Join(err, loginErr), token)
		}
	}
	want(h.Save(Login{"a", "1"}, false), "1")
	want(h.Save(Login{"b", "2"}, false), "2")
	want(h.Save(Login{"a", "3"}, false), "2")
	want(h.Save(Login{"a", "4"}, true), "4")
	want(h.Remove("a"), "2")
	if _, err := h.Login("a"); err == nil || !strings.Contains(err.Error(), "there are: b") {
		t.Errorf("a removed login: got %v", err)
	}
	if info, err := os.Stat(h.loginsPath()); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the tokens are not private: %v, %v", info, err)
	}
}

func TestConcurrentLoginsAreAllKept(t *testing.T) {
	h := Home(t.TempDir())
	var wg sync.WaitGroup
	for i := range 8 {
		wg.Go(func() {
			if err := h.Save(Login{fmt.Sprint(i), "token"}, true); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if logins, err := h.Logins(); err != nil || len(logins) != 8 {
		t.Errorf("got %v, %v", logins, err)
	}
}

func TestUnreadableLoginsAreNotOverwritten(t *testing.T) {
	for content, want := range map[string]string{"{": "damaged", `{"version": 2}`: "newer sheaf"} {
		h := Home(t.TempDir())
		err := errors.Join(os.WriteFile(h.loginsPath(), []byte(content), 0o600), h.Save(Login{"a", "1"}, true))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", content, err, want)
		}
	}
}
