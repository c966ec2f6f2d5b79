package search

// What a word counts for in each part of a tool.
const (
	nameWeight        = 3.0
	titleWeight       = 1.0
	summaryWeight     = 1.5
	descriptionWeight = 0.7
	parameterWeight   = 0.5
	enumWeight        = 0.6
	detailWeight      = 0.3
	serverWeight      = 1.5
	aboutWeight       = 0.3
	saturation        = 2.0 // BM25's k1
	lengthDamping     = 0.5 // BM25's b
)

// What a word of the query counts for when it is not matched as written.
const (
	sameWeight     = 0.7
	nearWeight     = 0.45
	typoWeight     = 0.8
	compoundWeight = 0.9
	literalWeight  = 0.4
	kindWeight     = 0.5
	laterDecay     = 0.02
)

// How the evidence about a whole tool changes its score.
const (
	coverageBoost    = 0.5
	topicWeight      = 0.15
	namedBoost       = 0.2
	phraseWeight     = 0.15
	exactBoost       = 0.3
	actionBoost      = 0.1
	actionPenalty    = 0.15
	unaskedPenalty   = 0.1
	deprecatedFactor = 0.6
	sharedNameWord   = 0.9
)
