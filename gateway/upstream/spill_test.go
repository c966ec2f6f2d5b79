package upstream

import (
	"fmt"
	"strings"
	"testing"

	"mcpgw/api"
	"mcpgw/config"
	"mcpgw/gateway/budget"
	"mcpgw/gateway/testenv"
)

// crowd leaves no room for anything large.
func (r *rig) crowd() *budget.Memory {
	memory := &r.srv.host.Memory
	memory.Dir = r.t.TempDir()
	memory.SetLimit(budget.Limit{Max: 1})
	return memory
}

func (r *rig) callCounted(req *Request) (string, error) {
	account := r.srv.host.Memory.NewAccount("")
	defer account.Close()
	req.Memory.Store(account)
	result, err := r.Call(r.t.Context(), req)
	return string(result.Value), err
}

func TestASpilledReplyIsReadAsAnyOther(t *testing.T) {
	large := `{"a":"` + strings.Repeat("x", 200_000) + `"}`
	everywhere(t, options{}, func(t *testing.T, r *rig) {
		r.crowd()
		for _, reply := range []string{
			`{"jsonrpc":"2.0","id":$ID,"result":` + large + `}`,
			`{"result":` + large + `,"id":$ID}`,
			"{\n \"jsonrpc\": \"2.0\",\n \"id\": $ID,\n \"result\": " + large + "\n}",
			`[{"jsonrpc":"2.0","method":"x"},{"jsonrpc":"2.0","id":$ID,"result":` + large + `}]`,
			`{"level":"info","id":$ID,"result":` + large + "}\n" + `{"jsonrpc":"2.0","id":$ID,"result":` + large + `}`,
		} {
			got, err := r.callCounted(tool("wire", rawReply(reply)))
			equal(t, err, nil)
			equal(t, got, large)
		}
		_, err := r.callCounted(tool("wire", rawReply(`{"jsonrpc":"2.0","id":$ID,"result":[`+large+`,]}`)))
		contains(t, fails(t, err, api.ServerError, true).Message, "not valid JSON")
		r.configure(func(c *config.Config) { c.Gateway.Limits.MaxResultBytes = 150_000 })
		_, err = r.callCounted(tool("bytes", `{"n":200000,"idLast":true}`))
		contains(t, fails(t, err, api.ResultTooLarge, true).Message, "maxResultBytes")
	})
}

func TestAReplyThatWaitsForMemoryHoldsUpNoOther(t *testing.T) {
	const n = 200_000
	everywhere(t, options{}, func(t *testing.T, r *rig) {
		memory := r.crowd()
		other := memory.NewAccount("other")
		other.Use(n) // goes over the limit
		size := make(chan int)
		go func() {
			got, _ := r.callCounted(tool("bytes", fmt.Sprintf(`{"n":%d}`, n)))
			size <- len(got)
		}()
		testenv.Eventually(t, "the reply is in a file", func() bool { return memory.Spilled() > n })
		equal(t, r.text("echo", "{}"), "{}")
		other.Close()
		equal(t, <-size > n, true)
	})
}
