package main

import (
	"fmt"
	"html"
)

// A bar is how many times better mcpgw does than mcp-hub.
type bar struct {
	label string
	ratio float64
}

// drawChart returns an SVG with no background, in colours that have contrast
// with both white and near black.
func drawChart(bars []bar) []byte {
	const (
		width, left, span = 750, 290, 400
		top, step, thick  = 40, 28, 18
		ink, paint        = "#737d89", "#2f81f7"
		title             = "How many times faster or smaller mcpgw is than mcp-hub"
	)
	longest := 1.0
	for _, b := range bars {
		longest = max(longest, b.ratio)
	}
	scale, bottom := span/longest, top+step*len(bars)
	svg := fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img" `+
		`font-family="system-ui, sans-serif" font-size="13" fill="%s">`+"\n", width, bottom+24, ink)
	svg = fmt.Appendf(svg, `<title>%s</title>`+"\n"+`<text x="%d" y="20" text-anchor="middle" font-size="14" font-weight="600">%[1]s</text>`+"\n", title, width/2)
	for i, b := range bars {
		y := top + step*i
		svg = fmt.Appendf(svg, `<text x="%d" y="%d" text-anchor="end">%s</text>`, left-10, y+14, html.EscapeString(b.label))
		svg = fmt.Appendf(svg, `<rect x="%d" y="%d" width="%.1f" height="%d" rx="2" fill="%s"/>`, left, y, b.ratio*scale, thick, paint)
		svg = fmt.Appendf(svg, `<text x="%.1f" y="%d" font-weight="600">%s×</text>`+"\n", left+max(b.ratio, 1)*scale+6, y+14, short(b.ratio))
	}
	svg = fmt.Appendf(svg, `<path d="M%.1f %dV%d" stroke="%s" stroke-dasharray="3 3"/>`, left+scale, top-6, bottom, ink)
	return fmt.Appendf(svg, `<text x="%.1f" y="%d" text-anchor="middle" font-size="12">mcp-hub, 1×</text>`+"\n</svg>\n", left+scale, bottom+15)
}
