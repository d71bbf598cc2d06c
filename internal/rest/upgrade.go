package rest

import (
	"context"
	"io"
	"net/http"
	"time"
)

// Upgrade makes a POST that turns its connection over to another protocol. The server has so long
// to answer. After that, neither it nor ctx has any hold on the connection.
func (c *Client) Upgrade(ctx context.Context, path, protocol string, patience time.Duration) (io.ReadWriteCloser, error) {
	brief, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	request, err := http.NewRequestWithContext(brief, http.MethodPost, "https://sheaf"+path, nil)
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + c.token}, "Connection": {"Upgrade"}, "Upgrade": {protocol}}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, c.explain(ctx, err)
	}
	if conn, ok := response.Body.(io.ReadWriteCloser); ok && response.StatusCode == http.StatusSwitchingProtocols {
		return conn, nil
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, 1<<20))
	if err != nil {
		return nil, c.explain(ctx, err)
	}
	return nil, c.problem(data, response.Status)
}
