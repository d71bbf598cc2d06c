package broker

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"sheaf/client"
	"sheaf/internal/broker/market"
	"sheaf/internal/rest"
	"sheaf/internal/trust"
	"sheaf/internal/wait"
)

var quiet = slog.New(slog.DiscardHandler)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// start runs a broker on loopback, and returns its owner's client.
func start(t *testing.T, config Config) (owner *Client, stop func()) {
	config.Log = quiet
	b := must(Open(t.Context(), config))
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- b.Serve(ctx) }()
	stop = sync.OnceFunc(func() {
		if cancel(); <-ended != nil {
			t.Error("the broker did not stop cleanly")
		}
		b.Close()
	})
	t.Cleanup(stop)
	return must(NewClient(must(b.OwnerToken("")))), stop
}

func admit(owner *Client, spec TokenSpec) (*Client, Token) {
	token := must(owner.CreateToken(context.Background(), spec))
	return must(NewClient(token.Token)), token
}

func refused(t *testing.T, err error, phrase string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), phrase) {
		t.Errorf("got %v, want a refusal with %q", err, phrase)
	}
}

func errorOf[T any](_ T, err error) error { return err }

var (
	grid     = strings.Repeat("ab", 32)
	anHour   = market.Application{Type: "blast", Tasks: 1, Duration: 3600, Grids: []string{grid}}
	fullGrid = market.Report{Grid: grid, Price: 5, Machines: []market.Machines{{Count: 1, CPUs: 1}}}
)

func publish(c *Client, r market.Report) error {
	return (&Publisher{Broker: c, latest: r}).publish(context.Background(), false)
}

func TestEachRoleKeepsToItsOwn(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	owner, _ := start(t, Config{Dir: t.TempDir()})
	user, token := admit(owner, TokenSpec{Role: User, Name: "ann"})
	provider, _ := admit(owner, TokenSpec{Role: Provider, Name: "lab"})
	for _, c := range []*Client{user, provider} {
		refused(t, errorOf(c.CreateToken(ctx, TokenSpec{Role: User, Name: "bob"})), "for its owner")
		refused(t, errorOf(c.Tokens(ctx)), "for its owner")
		refused(t, errorOf(c.RevokeToken(ctx, token.ID)), "for its owner")
	}
	refused(t, publish(user, fullGrid), "for its provider")
	refused(t, errorOf(provider.Apply(ctx, anHour, nil)), "for its user")
	refused(t, errorOf(owner.CreateToken(ctx, TokenSpec{Role: Owner, Name: "bob"})), "a user or a provider")
	refused(t, errorOf(owner.CreateToken(ctx, TokenSpec{Role: User, Name: "a b"})), "cannot name a user")
	refused(t, errorOf(owner.RevokeToken(ctx, must(owner.Whoami(ctx)).ID)), "nobody could manage")

	// The role is the broker's record, and not what a token says of itself.
	forged := user.token
	forged.Kind = kindPrefix + trust.Kind(Owner)
	refused(t, errorOf(must(NewClient(forged.Encode())).Tokens(ctx)), "for its owner")
	forged.Pin[0]++
	refused(t, errorOf(must(NewClient(forged.Encode())).Whoami(ctx)), "cannot use 127.0.0.1")
	forged.Kind = trust.UserToken
	refused(t, errorOf(NewClient(forged.Encode())), "that token is a grid's")
}

func TestTokensEnd(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	owner, _ := start(t, Config{Dir: t.TempDir()})
	brief, _ := admit(owner, TokenSpec{Role: User, Name: "guest", Lifetime: 1e-9})
	refused(t, errorOf(brief.Whoami(ctx)), "expired at")

	user, token := admit(owner, TokenSpec{Role: User, Name: "ann"})
	provider, _ := admit(owner, TokenSpec{Role: Provider, Name: "lab"})
	if err := publish(provider, fullGrid); err != nil {
		t.Fatal(err)
	}
	revoke := sync.OnceFunc(func() { must(owner.RevokeToken(ctx, token.ID)) })
	refused(t, errorOf(user.Apply(ctx, anHour, func(market.Standing, error) { revoke() })), "revoked")
	if tokens := must(owner.Tokens(ctx)); len(tokens) != 2 || tokens[1].Name != "lab" || tokens[1].Token != "" {
		t.Errorf("the tokens are %+v", tokens)
	}
}

func TestAProviderThatHangsUpIsDropped(t *testing.T) {
	t.Parallel()
	owner, _ := start(t, Config{Dir: t.TempDir()})
	provider, _ := admit(owner, TokenSpec{Role: Provider, Name: "lab"})
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); {
		briefly, stop := context.WithTimeout(t.Context(), reportHold/10)
		_ = (&Publisher{Broker: provider, latest: fullGrid}).publish(briefly, true)
		stop()
		wait.For(t.Context(), reportHold/10)
		if listed := must(owner.Providers(t.Context())); len(listed) == 1 && listed[0].Reason == "it has disconnected" {
			return
		}
	}
	t.Error("it is still offered")
}

func TestStateOutlastsARestart(t *testing.T) {
	t.Parallel()
	ctx, dir := t.Context(), t.TempDir()
	owner, stop := start(t, Config{Dir: dir, SetMaxCost: true, MaxCost: new(1.0)})
	refused(t, errorOf(Open(ctx, Config{Dir: dir, Log: quiet})), "already running")
	provider, kept := admit(owner, TokenSpec{Role: Provider, Name: "lab"})
	gone, token := admit(owner, TokenSpec{Role: User, Name: "bob"})
	must(owner.RevokeToken(ctx, token.ID))
	if err := publish(provider, fullGrid); err != nil {
		t.Fatal(err)
	}
	stop()
	if _, err := provider.Whoami(ctx); !errors.Is(err, client.ErrUnreachable) {
		t.Errorf("a stopped broker gives %v", err)
	}
	if strings.Contains(string(must(os.ReadFile(filepath.Join(dir, identityFile)))), kept.Token) {
		t.Error("a token is stored whole")
	}

	owner, _ = start(t, Config{Dir: dir})
	must(provider.Whoami(ctx))
	refused(t, errorOf(gone.Whoami(ctx)), "revoked")
	refused(t, errorOf(owner.Apply(ctx, anHour, nil)), "lab: it would cost 5 (1 h of CPU at 5), and the broker accepts up to 1")
}

func TestUnreadableStateIsRefusedByName(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ file, content, want string }{
		{identityFile, `{"version": 1, "auth`, "identity.json is damaged"},
		{identityFile, `{"version": 1}`, "it has no authority"},
		{identityFile, `{"version": 2, "authority": 7}`, "newer"},
		{tablesFile, ``, "only makes the broker forget"},
		{tablesFile, `{"version": 2}`, "newer"},
	} {
		path := filepath.Join(t.TempDir(), c.file)
		if err := os.WriteFile(path, []byte(c.content), 0o600); err != nil {
			t.Fatal(err)
		}
		refused(t, errorOf(Open(t.Context(), Config{Dir: filepath.Dir(path), Log: quiet})), c.want)
		if string(must(os.ReadFile(path))) != c.content {
			t.Errorf("%s was overwritten", c.file)
		}
	}
}

func TestRequestsHaveLimits(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	owner, _ := start(t, Config{Dir: t.TempDir()})
	put := func(body any) error {
		return errorOf(ask[struct{}](ctx, owner, rest.Request{Method: http.MethodPut, Path: "/v1/applications/k", JSON: body}))
	}
	refused(t, put(strings.Repeat("x", maxBody)), "over 64 KiB")
	refused(t, put([]int{1}), "cannot be read")
	refused(t, put(market.Application{Type: "blast"}), "from 1 to")
	refused(t, errorOf(get[struct{}](ctx, owner, "/v1/jobs")), "no grid")

	eager, _ := admit(owner, TokenSpec{Role: User, Name: "ann"})
	var err error
	for i := 0; i < 100*requestBurst && err == nil; i++ {
		_, err = eager.Whoami(ctx)
	}
	refused(t, err, "slow down")
	must(owner.Whoami(ctx))
}
