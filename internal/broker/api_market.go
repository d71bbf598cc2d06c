package broker

import (
	"errors"
	"time"

	"sheaf/client"
	"sheaf/internal/broker/market"
	"sheaf/internal/refusal"
)

// How long requests are held, which sets the pace of those who repeat them. All are well within a lease.
const (
	applicationHold = 2 * time.Second
	reportHold      = 2 * time.Second
	// wantedHold is for the report of a provider that applications wait for.
	wantedHold = 250 * time.Millisecond
)

// tokenEnded is a reason for dropping a provider.
const tokenEnded = "its token has ended"

// apply enters or renews an application. With "wait", the answer is held until it has been decided.
func (c *call) apply(a market.Application) (any, error) {
	user, key := c.caller.Name, c.request.PathValue("key")
	if err := market.CheckName("key", key); err != nil {
		return nil, refusal.Invalid(err)
	}
	var standing market.Standing
	wait := c.request.URL.Query().Has("wait")
	denial := c.market.Apply(time.Now(), user, key, a)
	if denial == nil {
		c.advance()
		if err := c.hold(applicationHold, func() bool {
			standing, denial = c.market.Standing(time.Now(), user, key)
			return denial != nil || standing.Offer != nil || !wait && !standing.Checking
		}); err != nil {
			c.market.Close(user, key, false)
			return nil, err
		}
	}
	switch {
	case errors.Is(denial, market.ErrFull):
		return nil, refusal.New(client.CodeBusy, "%v", denial)
	case denial != nil:
		c.log.Info("refused", "user", user, "type", a.Type)
		return nil, refusal.New(client.CodeConflict, "%v", denial)
	case standing.Offer != nil:
		offer := standing.Offer
		c.log.Info("matched", "user", user, "type", a.Type, "provider", offer.Provider, "cost", market.Amount(offer.Cost), "reason", offer.Reason)
	}
	return standing, nil
}

func (c *call) closeApplication() (any, error) {
	c.market.Close(c.caller.Name, c.request.PathValue("key"), c.request.URL.Query().Has("submitted"))
	c.announce() // so that the provider reports at once
	return struct{}{}, nil
}

// publish takes a provider's report. With "wait", the answer is held until the next one is due, so
// the broker sets the pace, and notices at once if the provider's process dies.
func (c *call) publish(r market.Report) (any, error) {
	name := c.caller.Name
	if err := c.market.Publish(time.Now(), name, r); err != nil {
		return nil, refusal.New(client.CodeConflict, "%v", err)
	}
	c.advance()
	longest := reportHold
	if wanted, _ := c.market.Demand(name); wanted {
		longest = wantedHold
	}
	err := c.hold(longest, func() bool {
		_, outdated := c.market.Demand(name)
		return outdated || !c.request.URL.Query().Has("wait")
	})
	if errors.Is(err, errHungUp) {
		c.market.Drop(name, "it has disconnected")
	} else if err != nil && !errors.Is(err, errStopping) {
		c.market.Drop(name, tokenEnded)
	}
	return struct{}{}, err
}

func (c *call) withdraw() (any, error) {
	c.market.Withdraw(c.caller.Name, c.request.URL.Query().Get("pin"))
	return struct{}{}, nil
}

func (c *call) forget() (any, error) {
	t, err := c.market.Forget(c.request.PathValue("name"))
	if err != nil {
		return nil, refusal.New(client.CodeNotFound, "%v", err)
	}
	return t, nil
}
