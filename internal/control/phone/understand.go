package phone

import (
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/stringx"
)

const (
	// maxSpeechBytes is about a minute and a half of speech, and short enough to be read back whole.
	maxSpeechBytes = 1500
	// maxOneKeyOptions is the most options for which each has a single key.
	maxOneKeyOptions = 9
)

// understand turns an input into an answer. Speech that names no option is an answer in free text.
func understand(q issue.Question, in input) (answer issue.Answer, understood bool) {
	answer.QuestionID = q.ID
	speech := strings.Join(strings.Fields(stringx.Storable(in.speech)), " ")
	switch {
	case in.keys == keySkip:
		return answer, !q.Required
	case in.keys != "":
		answer.OptionIDs = chosen(q, pressed(q, in.keys))
		return answer, answer.OptionIDs != nil
	}
	if answer.OptionIDs = chosen(q, named(q, speech)); answer.OptionIDs == nil {
		answer.Text = speech
	}
	return answer, speech != "" && len(speech) <= maxSpeechBytes
}

// chosen returns the ids of the options with these numbers, which start at 1. It returns nil unless they are a valid choice.
func chosen(q issue.Question, numbers []int) (ids []string) {
	slices.Sort(numbers)
	for _, number := range slices.Compact(numbers) {
		if number < 1 || number > len(q.Options) {
			return nil
		}
		ids = append(ids, q.Options[number-1].ID)
	}
	if len(ids) > 1 && q.SelectionMode != issue.SelectMulti {
		return nil
	}
	return ids
}

// pressed returns the numbers in a series of keys. Each digit is one, unless there are so many options that stars separate them.
func pressed(q issue.Question, keys string) (numbers []int) {
	parts := strings.FieldsFunc(keys, func(r rune) bool { return r == '*' || r == '#' })
	if len(q.Options) <= maxOneKeyOptions {
		parts = strings.Split(strings.Join(parts, ""), "")
	}
	for _, part := range parts {
		number, _ := strconv.Atoi(part) // zero is no option's number
		numbers = append(numbers, number)
	}
	return numbers
}

var numberWords = strings.Fields(`one two three four five six seven eight nine ten
	eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen twenty`)

// named returns the numbers of the options that speech names by label or by number. It returns nil if the speech holds anything
// more, such as "not the first", since that may change its meaning.
func named(q issue.Question, speech string) (numbers []int) {
	for words := wordsOf(speech); len(words) > 0; {
		number, length := leadingOption(q, words)
		if number > 0 {
			numbers = append(numbers, number)
		} else if !slices.Contains([]string{"and", "option", "options", "number"}, words[0]) {
			return nil
		}
		words = words[max(length, 1):]
	}
	return numbers
}

// leadingOption returns the number of the option that the first words name, and how many words that takes. The longest label
// wins, and a label wins over a number. Words that fit two labels name neither.
func leadingOption(q issue.Question, words []string) (number, length int) {
	for i, option := range q.Options {
		switch label := wordsOf(option.Label); {
		case len(label) == 0 || len(label) > len(words) || !slices.Equal(label, words[:len(label)]):
		case len(label) > length:
			number, length = i+1, len(label)
		case len(label) == length:
			number = 0
		}
	}
	if length > 0 {
		return number, length
	}
	number, _ = strconv.Atoi(words[0]) // zero is no option's number
	return number, 1
}

// wordsOf splits text into words in lower case, with small numbers as digits, since speech recognition writes them either way.
func wordsOf(text string) []string {
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	for i, word := range words {
		if at := slices.Index(numberWords, word); at >= 0 {
			words[i] = strconv.Itoa(at + 1)
		}
	}
	return words
}
