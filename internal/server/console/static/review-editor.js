// New line comments: choosing lines, and writing a draft.

// Text that is not yet a draft is kept in the tab, as {diff, path, version, place, text}.
const storagePrefix = `comment ${review.dataset.pieces} `;
const editorPrefix = file => `${storagePrefix}${file.dataset.path}\n`;
const storedEditors = (prefix = storagePrefix) => Object.keys(sessionStorage).filter(key => key.startsWith(prefix));
const editorWithKey = key => [...area.querySelectorAll(".editor")].find(editor => editor.key === key);

// restoreEditors opens a file's editors again. Text whose lines are not shown, or may have moved, becomes a draft.
function restoreEditors(file) {
	for (const key of storedEditors(editorPrefix(file)).filter(key => !saving.has(key))) {
		const {diff, place, text, version} = JSON.parse(sessionStorage[key]);
		const hasSameLines = place.side === "o" ? diff === shown.id : version === file.dataset.version;
		if (!hasSameLines || !openEditor(file, place, text)) keepAsDraft(key);
	}
}

// keepStrayEditors does the same for text on a file that the diff does not list.
function keepStrayEditors() {
	for (const key of storedEditors()) if (!files.some(file => key.startsWith(editorPrefix(file)))) keepAsDraft(key);
}

function keepAsDraft(key) {
	const {text} = JSON.parse(sessionStorage[key]);
	saveEditor(key).then(() => showToast("What you had typed is now a comment that is not sent"), () => {
		sessionStorage.removeItem(key);
		setRescued([...rescuedTexts(), text]);
	});
}

// saving has the requests that are under way, so that no text is added twice.
const saving = new Map();

// saveEditor makes a draft of stored text, on the diff in which it was typed, and closes its editor.
function saveEditor(key) {
	if (!saving.has(key) && key in sessionStorage) saving.set(key, addDraft(key).finally(() => saving.delete(key)));
	return saving.get(key);
}

async function addDraft(key) {
	const {diff, path, place, text} = JSON.parse(sessionStorage[key]);
	const draft = await send(review.dataset.drafts,
		JSON.stringify({diff, path, startLine: place.first, line: place.last, old: place.side === "o", body: text}));
	sessionStorage.removeItem(key);
	if (editorWithKey(key)) places.set(draft.id, editorWithKey(key).place);
	await refresh();
	editorWithKey(key)?.dismiss();
	drawThreads();
}

function markChosen(file) {
	file.querySelectorAll(".chosen").forEach(line => line.classList.remove("chosen"));
	for (const editor of file.querySelectorAll(".editor")) markLines(file, editor.place, "chosen");
}

// openEditor opens the form for a new comment, or returns the one that is open on the same last line.
function openEditor(file, {side, first, last}, text = "") {
	if (!review.dataset.drafts) return;
	const key = `${editorPrefix(file)}${side}${last}`, open = editorWithKey(key);
	if (open) return open;
	const form = fromTemplate("comment-editor").firstElementChild, {startLine, body} = form.elements;
	const place = form.place = {file: file.index, side, first, last, outdated: false};
	form.key = key;
	Object.assign(startLine, {value: first, max: last, disabled: !last});
	startLine.parentElement.hidden = !last;
	startLine.nextElementSibling.textContent = `to ${last}` + (side === "o" ? ", in the old version" : "");
	body.value = text;
	form.oninput = () => {
		if (last && startLine.validity.valid) place.first = startLine.valueAsNumber;
		markChosen(file);
		const {path, version} = file.dataset;
		if (body.value.trim()) sessionStorage[key] = JSON.stringify({diff: shown.id, path, version, place, text: body.value});
		else sessionStorage.removeItem(key);
	};
	form.dismiss = () => {
		sessionStorage.removeItem(key);
		form.remove();
		markChosen(file);
		if (last) focusLine(lineAt(file, side, last));
		else file.querySelector(".name").focus();
	};
	form.querySelector("[data-cancel]").onclick = form.dismiss;
	form.onsubmit = event => {
		event.preventDefault();
		if (!form.ariaBusy) saveDraft(form);
	};
	if (!put(form, place)) return;
	markChosen(file);
	return form;
}

async function saveDraft(form) {
	form.ariaBusy = "true";
	form.oninput();
	await saveEditor(form.key)?.catch(error => form.querySelector("output").textContent = sentence(error));
	form.ariaBusy = null;
}

// numberOf returns a line's number on a side, or 0 if it has none there.
const numberOf = (line, side) => Number(line?.querySelector(`i[data-${side}]`)?.dataset[side] ?? 0);

// rangeOf returns the place from one line to another. A range is on one side, so without a common one it has the new lines between them.
function rangeOf(from, to) {
	if (from?.closest(".changed") !== to.closest(".changed")) from = to;
	const side = ["n", "o"].find(side => numberOf(from, side) && numberOf(to, side)) ?? "n";
	const lines = [...to.closest(".changed").querySelectorAll(".ln")], ends = [lines.indexOf(from), lines.indexOf(to)].sort((a, b) => a - b);
	const numbers = lines.slice(ends[0], ends[1] + 1).map(line => numberOf(line, side)).filter(Boolean);
	return numbers.length ? {side, first: numbers[0], last: numbers.at(-1)} : null;
}

function previewRange(from, to) {
	const file = to.closest(".changed"), range = rangeOf(from, to);
	markChosen(file);
	if (range && from !== to) markLines(file, range, "chosen");
}

function commentOn(from, to) {
	const file = to.closest(".changed"), range = rangeOf(from, to);
	for (const editor of file.querySelectorAll(".editor")) if (!editor.elements.body.value) editor.remove();
	if (range) openEditor(file, range)?.elements.body.focus();
}

// A range is chosen by dragging over the numbers, or with Shift. By touch, the editor's field sets its start.
let rangeStart = null, dragging = false;
const lineOfNumber = target => target.closest?.(".ln > i")?.parentElement;

area.addEventListener("mousedown", event => {
	const line = lineOfNumber(event.target);
	if (!line || event.button || !review.dataset.drafts) return;
	event.preventDefault();
	if (!event.shiftKey || !rangeStart?.isConnected) rangeStart = line;
	dragging = line;
});
area.addEventListener("mouseover", ({target}) => {
	const line = dragging && target.closest(".ln");
	if (line && line.closest(".changed") === rangeStart.closest(".changed")) previewRange(rangeStart, dragging = line);
});
addEventListener("mouseup", () => {
	if (dragging) commentOn(rangeStart, dragging);
	dragging = false;
});
area.addEventListener("click", async ({target}) => {
	if (!target.matches(".on-file")) return;
	const file = target.closest(".changed");
	fold(file, false);
	if (!bodyOfFile(file)) await readFiles([file]);
	openEditor(file, {side: "n", first: 0, last: 0})?.elements.body.focus();
});
