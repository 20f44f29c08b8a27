// Line comments: choosing lines, writing a draft, and showing each thread at its place.

// places maps a comment's id to {file, side, first, last, outdated}. A side is o for the old version, or n for the new.
let places = new Map();
// asked has the comments whose places have been asked for.
let asked = new Set();

function readPlaces(within) {
	for (const {value, dataset: at} of within.querySelectorAll(":scope > data")) {
		places.set(value, {file: Number(at.file), side: at.side, first: Number(at.first), last: Number(at.last), outdated: "outdated" in at});
	}
}

function startComments() {
	places = new Map();
	asked = new Set();
	files = [];
	readPlaces(shown.element);
	drawThreads();
}

const lineAt = (file, side, number) => file.querySelector(`i[data-${side}="${number}"]`)?.parentElement;

// endOf returns the last element that belongs to a line: its row, the rows on which it goes on, and its threads.
function endOf(line) {
	let end = line.closest(".pair") ?? line;
	while (end.nextElementSibling?.matches(".thread, .ln:not(:has([data-o], [data-n]))")) end = end.nextElementSibling;
	return end;
}

// put inserts a thread or an editor at its place, and tells whether that is on the page.
function put(what, place) {
	if (place.file < 0) return area.querySelector(".strays").append(what), true;
	const rows = files[place.file]?.querySelector(".code-rows"), line = rows && place.last && lineAt(rows, place.side, place.last);
	if (line) endOf(line).after(what);
	else if (rows && !place.last) rows.before(what);
	return what.isConnected;
}

function markLines(file, {side, first, last}, className) {
	for (const number of file.querySelectorAll(`i[data-${side}]`)) {
		const n = Number(number.dataset[side]);
		if (n >= first && n <= last) number.parentElement.classList.add(className);
	}
}

// drawThreads copies each comment from the page's live list into the diff.
function drawThreads() {
	if (!shown) return;
	const copies = new Map([...area.querySelectorAll(".thread")].map(copy => [copy.dataset.comment, copy]));
	for (const source of review.querySelectorAll("#threads > .thread")) {
		const id = source.dataset.comment, place = places.get(id), old = copies.get(id);
		copies.delete(id);
		if (!place) askForPlace(source);
		if (!place || old?.dataset.state === source.dataset.state) continue;
		const copy = source.cloneNode(true);
		copy.removeAttribute("id");
		copy.classList.toggle("is-outdated", place.outdated);
		copy.classList.toggle("is-stray", place.file < 0);
		if (place.last) copy.querySelector(".place").textContent = linesInWords(place);
		if (old) old.replaceWith(copy);
		else if (put(copy, place) && place.last) markLines(files[place.file], place, "commented");
	}
	for (const [id, gone] of copies) {
		const file = gone.closest(".changed");
		gone.remove();
		places.delete(id);
		file?.querySelectorAll(".commented").forEach(line => line.classList.remove("commented"));
		for (const place of places.values()) if (place.file === file?.index) markLines(file, place, "commented");
	}
}

const linesInWords = ({side, first, last}) => (side === "o" ? "old " : "") + (first === last ? `line ${last}` : `lines ${first}–${last}`);

// A comment that came from elsewhere gets its place when its file is read again.
function askForPlace({dataset: {comment, path}}) {
	const file = files.find(file => file.dataset.path === path && bodyOfFile(file));
	if (!file || asked.has(comment) || file.querySelector(".editor")) return;
	asked.add(comment);
	readFiles([file]);
}

async function goToThread(id) {
	const place = places.get(id), file = place?.file >= 0 && await fileAt(place.file);
	if (file) {
		fold(file, false);
		if (!bodyOfFile(file)) await readFiles([file]);
	}
	(area.querySelector(`.thread[data-comment="${id}"]`) || file || area).scrollIntoView({block: "center"});
}

review.addEventListener("click", ({target}) => target.matches("[data-go]") && goToThread(target.closest(".thread").dataset.comment));

// Text that is not yet a draft is kept in the tab. If its file has changed, it is shown apart, since its lines may have moved.
const editorPrefix = file => `comment ${review.dataset.pieces} ${file.dataset.path}\n`;

function restoreEditors(file) {
	for (const key of Object.keys(sessionStorage).filter(key => key.startsWith(editorPrefix(file)))) {
		const {place, text, version} = JSON.parse(sessionStorage[key]);
		if (version === file.dataset.version) {
			openEditor(file, place, text);
		} else {
			sessionStorage.removeItem(key);
			setRescued([...rescuedTexts(), text]);
		}
	}
}

function markChosen(file) {
	file.querySelectorAll(".chosen").forEach(line => line.classList.remove("chosen"));
	for (const editor of file.querySelectorAll(".editor")) markLines(file, editor.place, "chosen");
}

// openEditor opens the form for a new comment, or returns the one that is open on the same last line.
function openEditor(file, {side, first, last}, text = "") {
	if (!review.dataset.drafts) return;
	const key = `${editorPrefix(file)}${side}${last}`, open = [...file.querySelectorAll(".editor")].find(editor => editor.key === key);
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
		if (body.value) sessionStorage[key] = JSON.stringify({place, text: body.value, version: file.dataset.version});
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
		saveDraft(form, file);
	};
	if (!put(form, place)) return;
	markChosen(file);
	return form;
}

async function saveDraft(form, file) {
	if (form.ariaBusy) return;
	const {place} = form;
	form.ariaBusy = "true";
	try {
		const draft = await send(review.dataset.drafts, JSON.stringify({
			diff: shown.id, path: file.dataset.path, startLine: place.first, line: place.last, old: place.side === "o", body: form.elements.body.value,
		}));
		if (file.isConnected) places.set(draft.id, place);
		await refresh();
		form.dismiss();
		drawThreads();
	} catch (error) {
		form.querySelector("output").textContent = sentence(error);
	}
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
