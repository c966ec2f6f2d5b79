package search

import "math"

// minFit is the least fit that counts as a match.
const minFit = 0.02

// A tally adds up the evidence for one document, or for one server.
type tally struct {
	score, share float32 // share is how much of the name the query has covered
	// The best that the current concept has added, which a better sense replaces.
	concept              int32
	bestScore, bestShare float32
	exact                float32
}

func (t *tally) add(concept int, score, share float32) {
	if t.concept != int32(concept) {
		t.concept, t.bestScore, t.bestShare = int32(concept), 0, 0
	}
	if score > t.bestScore {
		t.score, t.bestScore = t.score+score-t.bestScore, score
	}
	if share > t.bestShare {
		t.share, t.bestShare = t.share+share-t.bestShare, share
	}
}

// rarity is BM25's inverse document frequency.
func (ix *Index) rarity(docs int) float64 {
	return math.Log(1 + (float64(ix.size-docs)+10.5)/(float64(docs)+0.5))
}

// rank scores every document, and returns those that match in the order given.
func (ix *Index) rank(q query) []match {
	docs, servers := make([]tally, ix.size), make([]tally, len(ix.segments))
	var ideal float64
	for i, c := range q.concepts {
		own := ix.rarity(max(1, ix.terms[c.term].docs))
		ideal += c.weight * own
		for _, s := range c.senses {
			uses := ix.terms[s.term]
			// A rare synonym of a common word is no more telling than that word.
			weight := float32(c.weight * s.weight * min(own, ix.rarity(uses.docs)))
			for _, list := range uses.lists {
				servers[list.segment].add(i, weight*list.topic, float32(s.weight*c.weight)*list.named)
				docs := docs[ix.starts[list.segment]:]
				for _, p := range list.postings {
					docs[p.doc].add(i, weight*p.strength, float32(s.weight)*p.share)
				}
			}
		}
	}
	for _, phrase := range q.phrases {
		uses := ix.terms[phrase.term]
		weight := float32(phraseWeight * ix.rarity(uses.docs))
		for _, list := range uses.lists {
			for _, p := range list.postings {
				docs[ix.starts[list.segment]+int(p.doc)].score += weight * p.strength
			}
		}
	}
	for _, name := range q.names {
		for _, list := range ix.terms[name].lists {
			for _, p := range list.postings {
				docs[ix.starts[list.segment]+int(p.doc)].exact = 1
			}
		}
	}

	var matches []match
	for i, segment := range ix.segments {
		server := servers[i]
		for j, traits := range segment.docs {
			t := &docs[ix.starts[i]+j]
			if t.score == 0 {
				continue
			}
			fit := (float64(t.score) + topicWeight*float64(server.score)) / ideal
			fit *= (1 + coverageBoost*float64(t.share)) * (1 + namedBoost*float64(server.share)) * (1 + exactBoost*float64(t.exact))
			fit *= agreement(q.action, traits.action)
			if traits.deprecated {
				fit *= deprecatedFactor
			}
			if fit >= minFit {
				matches = append(matches, match{i, j, fit})
			}
		}
	}
	return matches
}

// agreement weighs what a tool does against what the query asks to have done.
func agreement(asked, does action) float64 {
	switch {
	case does == deletes && asked != deletes:
		return 1 - actionPenalty - unaskedPenalty
	case asked == unknown || does == unknown || asked == acts || does == acts:
		return 1
	case asked == does:
		return 1 + actionBoost
	}
	return 1 - actionPenalty
}
