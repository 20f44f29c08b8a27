// The Changes page by keyboard. A key that would end the review only moves to its button, which Enter then presses.

function focusLine(line) {
	if (!line) return;
	line.tabIndex = -1;
	line.focus();
}

// currentFile is the file with the focus, or else the first on the screen.
const currentFile = () => document.activeElement.closest(".changed") ?? files.find(file => !file.hidden && file.getBoundingClientRect().bottom > 100);

async function stepFile(step, from = document.activeElement.closest(".changed")) {
	let file = from ? await fileAt(from.index + step) : currentFile();
	while (file?.hidden) file = await fileAt(file.index + step);
	if (file) goToFile(file);
}

function stepLine(step, extending) {
	const file = currentFile(), from = document.activeElement.closest(".ln");
	if (!file) return;
	const lines = [...file.querySelectorAll(".ln:has([data-o], [data-n]):not(.pair > .same:first-child)")];
	const to = from ? lines[lines.indexOf(from) + step] : lines.find(line => line.getBoundingClientRect().top > 80);
	if (!to || isFolded(file)) return extending || stepFile(step, file);
	rangeStart = extending && from ? (rangeStart?.isConnected ? rangeStart : from) : to;
	previewRange(rangeStart, to);
	focusLine(to);
}

function expandNearest() {
	const top = document.activeElement.getBoundingClientRect().top, distance = gap => Math.abs(gap.getBoundingClientRect().top - top);
	const [gap] = [...currentFile()?.querySelectorAll(".gap") ?? []].sort((a, b) => distance(a) - distance(b));
	const towards = gap?.getBoundingClientRect().top < top ? "up" : "down";
	(gap?.querySelector(`[data-expand=${towards}]`) ?? gap?.querySelector("button"))?.click();
}

const reviewKeys = {
	j: () => stepFile(1),
	k: () => stepFile(-1),
	n: () => stepLine(1),
	p: () => stepLine(-1),
	N: () => stepLine(1, true),
	P: () => stepLine(-1, true),
	e: expandNearest,
	x: () => currentFile()?.querySelector(".name").click(),
	v() {
		const file = currentFile();
		if (!file || !review.dataset.viewed) return;
		setViewed(file, !("viewed" in file.dataset));
		if ("viewed" in file.dataset) stepFile(1, file);
	},
	t() {
		area.querySelector(".tree")?.setAttribute("open", "");
		area.querySelector(".tree input")?.focus();
	},
};

function actionFor({key, target}) {
	if (key === "Enter" && target.matches(".ln")) return () => commentOn(rangeStart?.isConnected ? rangeStart : target, target);
	const button = [...review.querySelectorAll("[data-press], [data-focus]")].find(({dataset}) => (dataset.press ?? dataset.focus) === key);
	if (button) return () => button.dataset.press ? button.click() : button.focus();
	return key.length === 1 ? reviewKeys[key] : undefined;
}

// leave closes what Escape is pressed in. An editor that has text stays.
function leave(target) {
	const editor = target.closest(".editor"), box = target.closest("#send-review");
	if (editor && !editor.elements.body.value) return editor.dismiss();
	if (box) box.open = false;
	target.blur();
}

// This runs before the console's own keys, some of which it replaces.
addEventListener("keydown", event => {
	if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
	if (event.key === "Escape") return leave(event.target);
	if (event.target.closest("input:not([type=checkbox]), textarea, select")) return;
	const action = actionFor(event);
	if (!action) return;
	event.preventDefault();
	event.stopPropagation();
	action();
}, true);
