package mock

import (
	"fmt"
	"strconv"
	"strings"
)

const (
	workingTool = `{"name":%q,"description":%q,"annotations":{"readOnlyHint":%t},"inputSchema":{"type":"object","properties":{` +
		`"message":{"type":"string"},"bytes":{"type":"integer","minimum":0},"delayMs":{"type":"integer","minimum":0}},"required":["message"]}},`

	listedTool = `{"name":"%[1]s_%[3]s_%[2]s","description":"Use this tool to %[1]s a %[2]s in the %[3]s workspace. ` +
		`It needs access to that %[2]s, and returns its id, its owner and the time of its last change.",` +
		`"inputSchema":{"type":"object","properties":{` +
		`"%[2]s_id":{"type":"string","description":"The id of the %[2]s to %[1]s."},` +
		`"state":{"type":"string","enum":["open","closed","all"],"description":"Only in this state."},` +
		`"labels":{"type":"array","items":{"type":"string"},"description":"Labels that the %[2]s must have."},` +
		`"options":{"type":"object","properties":{"notify":{"type":"boolean","default":false},"limit":{"type":"integer","minimum":1,"maximum":100}}}},` +
		`"required":["%[2]s_id"],"additionalProperties":false}},`
)

// WorkingTools is how many tools do something. They come first in the list.
const WorkingTools = 5

// ListedTool is the first of the tools that only fill the list, and Query finds it.
const (
	ListedTool = "create_sales_ticket"
	Query      = "create a sales ticket"
)

// generate returns an array of count tools.
func generate(count int) []byte {
	tools := []byte("[")
	tools = fmt.Appendf(tools, workingTool, "echo", "Return the message.", true)
	tools = fmt.Appendf(tools, workingTool, "blob", "Return the message and that many more bytes.", true)
	tools = fmt.Appendf(tools, workingTool, "digest", "Return the length and checksum of the message.", true)
	tools = fmt.Appendf(tools, workingTool, "write", "Append the message to the journal, and return it.", false)
	tools = fmt.Appendf(tools, workingTool, "ask", "Wait for the user's consent.", false)

	verbs := strings.Fields("create get update delete list search archive export assign approve")
	nouns := strings.Fields("ticket invoice customer project comment branch release report meeting document " +
		"order payment contract alert dashboard dataset pipeline cluster webhook template " +
		"budget campaign survey shipment refund account device policy review schedule " +
		"backup domain certificate folder channel milestone subscription product vendor expense")
	areas := strings.Fields("sales support billing marketing legal finance design research security mobile " +
		"platform retail partner hiring travel warehouse training payroll media quality network analytics community facilities procurement")
	for i := range count - WorkingTools {
		pair := i / len(verbs)
		group := pair / len(nouns)
		area := areas[group%len(areas)]
		if group >= len(areas) {
			area += strconv.Itoa(group)
		}
		tools = fmt.Appendf(tools, listedTool, verbs[i%len(verbs)], nouns[pair%len(nouns)], area)
	}
	tools[len(tools)-1] = ']'
	return tools
}
