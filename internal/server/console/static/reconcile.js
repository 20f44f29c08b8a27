// Putting a person's edits on top of a change that someone else has made meanwhile.

// hunksOf returns the edits that turn one list of lines into another. Each replaces base[start:end] with its lines.
function hunksOf(base, edited) {
	let head = 0, tail = 0;
	while (head < Math.min(base.length, edited.length) && base[head] === edited[head]) head++;
	while (tail < Math.min(base.length, edited.length) - head && base.at(-1 - tail) === edited.at(-1 - tail)) tail++;
	const a = base.slice(head, base.length - tail), b = edited.slice(head, edited.length - tail);
	if (a.length * b.length > 4e6) return [{start: head, end: head + a.length, lines: b}];
	// common[i][j] is the length of the longest common subsequence of a[i:] and b[j:].
	const common = Array.from({length: a.length + 1}, () => new Uint16Array(b.length + 1));
	for (let i = a.length - 1; i >= 0; i--) {
		for (let j = b.length - 1; j >= 0; j--) common[i][j] = a[i] === b[j] ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
	}
	const hunks = [];
	for (let i = 0, j = 0, open; i < a.length || j < b.length;) {
		if (a[i] === b[j]) {
			[i, j, open] = [i + 1, j + 1, undefined];
			continue;
		}
		if (!open) hunks.push(open = {start: head + i, end: head + i, lines: []});
		if (j < b.length && (i === a.length || common[i][j + 1] >= common[i + 1][j])) open.lines.push(b[j++]);
		else open.end = head + ++i;
	}
	return hunks;
}

// mergeTexts joins two edits of one text, or returns undefined if they touch the same lines.
function mergeTexts(base, mine, theirs) {
	const lines = base.split("\n");
	const hunks = [mine, theirs].flatMap(text => hunksOf(lines, text.split("\n"))).sort((a, b) => a.start - b.start);
	if (hunks.some((hunk, i) => i > 0 && (hunk.start < hunks[i - 1].end || hunk.start === hunks[i - 1].start))) return undefined;
	return hunks.reduceRight((merged, {start, end, lines}) => [...merged.slice(0, start), ...lines, ...merged.slice(end)], lines).join("\n");
}

// applyEdits makes edits in a form that the server has filled in afresh. Where a value that would be overwritten is not the one
// that the person started from, the field shows it.
function applyEdits(form, edits) {
	const controls = labelledControls(form);
	for (const [label, {value, base}] of edits) {
		const control = controls.get(label);
		if (!control || control.type === "file" || control.options && ![...control.options].some(option => option.value === value)) continue;
		unfold(control);
		if (isBox(control)) {
			control.checked = value;
			continue;
		}
		const theirs = shownDefault(control), theirLabel = control.selectedOptions?.[0]?.text ?? theirs;
		const contested = form.dataset.version && theirs !== base && theirs !== value;
		const merged = contested && control.type === "textarea" ? mergeTexts(base, value, theirs) : undefined;
		// A select that saves as it changes has no button with which to insist, so it is chosen again.
		if (!contested || !control.options || !("autosave" in form.dataset)) control.value = merged ?? value;
		if (merged !== undefined) showAtField(control, "Someone else changed other lines of this. The text above has both changes; read it, and save.");
		else if (contested) showAtField(control, "Someone else has changed this. Saving again replaces their version:", theirLabel || "(empty)");
	}
}

// reconcile answers a conflict. It brings the form up to date, with the person's edits on top, for them to read and send
// again. It returns false if the form was up to date, so that the refusal has another cause.
async function reconcile(form, refusal) {
	if (!refusal.details.changed && !form.elements.baseRevisionId) return false;
	const edits = editsOf(form), fresh = await fetchPage(""), twin = fresh && twinOf(form, fresh.page);
	const baseOf = of => of.elements.baseRevisionId?.value;
	if (!fresh || twin && !refusal.details.changed && baseOf(twin) === baseOf(form)) return false;
	if (!twin || !edits.length) {
		await refresh(form, true);
		showToast("Someone else has just changed this, so nothing was saved. The page now shows their change.", true);
		return true;
	}
	rescueTexts(form, twin);
	morph(form, twin, form);
	applyEdits(form, edits);
	if (!form.querySelector(".at-field")) {
		form.querySelector(":scope > output").textContent =
			"Someone else changed this meanwhile, so nothing was saved. The form now has their change and yours; read it, and send it again.";
	}
	return true;
}
