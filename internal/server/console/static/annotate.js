// Offering the passage that is selected in a document to the annotation's form. quotable.go says how the rendered text maps to
// its Markdown.
{
	const isBlank = character => " \t\r\n".includes(character);
	const countVisible = range => [...range.toString()].filter(character => !isBlank(character)).length;
	let mapped = {};

	// mapOf returns the Markdown's characters, and the place among them of each rendered character that is not white space.
	const mapOf = text => {
		if (mapped.text === text) return mapped;
		const {source, runs} = JSON.parse(text), characters = [...source], places = [];
		for (let i = 0; i < runs.length; i += 2) {
			for (let at = runs[i]; at < runs[i] + runs[i + 1]; at++) if (!isBlank(characters[at])) places.push(at);
		}
		return mapped = {text, characters, places};
	};

	document.addEventListener("selectionchange", () => {
		const selection = getSelection(), shown = document.querySelector("[data-quotable]");
		const quote = document.querySelector("[name='selector/quote/exact']");
		if (!quote || !shown || selection.isCollapsed || !shown.contains(selection.anchorNode)) return;
		const {characters, places} = mapOf(shown.dataset.quotable), chosen = selection.getRangeAt(0);
		const countUpTo = (node, offset) => {
			const range = new Range();
			range.setStart(shown, 0);
			range.setEnd(node, offset);
			return Math.min(countVisible(range), places.length);
		};
		const first = countUpTo(chosen.startContainer, chosen.startOffset), last = countUpTo(chosen.endContainer, chosen.endOffset) - 1;
		if (last < first) return;
		const position = {markdownStart: places[first], markdownEnd: places[last] + 1};
		const exact = characters.slice(position.markdownStart, position.markdownEnd).join("");
		quote.value = exact;
		quote.form.elements.selector.value = JSON.stringify({quote: {exact}, position});
	});

	// A passage that is typed stands for itself.
	document.addEventListener("input", ({target}) => {
		if (target.name === "selector/quote/exact") target.form.elements.selector.value = "";
	});
}
