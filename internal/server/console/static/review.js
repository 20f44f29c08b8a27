// The Changes page: opening the diff, and following the page's live part. It is a module, which console.js imports.
// static.go joins this file with the other review-*.js.

const review = document.getElementById("review"), area = document.getElementById("diff");
const narrow = matchMedia("(max-width: 1020px)");

// shown is the diff on the screen: {id, head, count, element}. It is null until one has loaded.
let shown = null;
// loadedFor is what the live part of the page said of the branch when the diff was asked for.
let loadedFor = "";

const isSplit = () => localStorage.split === "yes" && !narrow.matches;
const isSince = () => new URLSearchParams(location.search).has("since");
const branchState = () => review.dataset.head + ("merged" in review.dataset ? " merged" : "");
const element = (tag, properties = {}, ...children) => {
	const made = Object.assign(document.createElement(tag), properties);
	made.append(...children);
	return made;
};
const fromTemplate = id => document.getElementById(id).content.cloneNode(true);
const sentence = error => asSentence(error.message);

// piece fetches a piece of the diff, and returns its elements.
async function piece(name, query) {
	const set = Object.entries(query).filter(([, value]) => value);
	const response = await fetch(`${review.dataset.pieces}${name}?${new URLSearchParams(set)}`, {headers: withProof()}).catch(() => {
		throw new Error("the server did not answer");
	});
	if (!response.ok) throw new Error((await response.json().catch(() => ({}))).error ?? `the server answered ${response.status}`);
	return [...new DOMParser().parseFromString(await response.text(), "text/html").body.children];
}

function notice(text, label, act, className) {
	const panel = element("p", {className: "panel line " + className, role: "status"}, element("span", {className: "grow", textContent: text}));
	panel.append(element("button", {type: "button", textContent: label, onclick: () => act(panel)}));
	return panel;
}

const failure = (error, retry) => notice(sentence(error), "Try again", retry, "trouble");

let openings = 0;

async function openDiff() {
	const own = ++openings;
	loadedFor = branchState();
	shown = null;
	showToggles();
	parkThreads(area);
	sayRefusal("");
	if (!review.dataset.head) return area.replaceChildren();
	area.replaceChildren(element("p", {className: "muted", role: "status", textContent: "Reading the changes…"}));
	try {
		const [diff] = await piece("diff", {since: isSince()});
		if (own !== openings) return;
		area.replaceChildren(diff);
		shown = {id: diff.dataset.id, head: diff.dataset.head, count: Number(diff.dataset.count), element: diff};
		startComments();
		startFiles();
		keepStrayEditors();
	} catch (error) {
		if (own === openings) area.replaceChildren(failure(error, openDiff));
	}
}

// A new commit never replaces the one that a person is reading.
function followBranch() {
	if (branchState() === loadedFor) return;
	const mergeChanged = branchState().endsWith("merged") !== loadedFor.endsWith("merged");
	loadedFor = branchState();
	if (!shown?.count || mergeChanged) return openDiff();
	area.querySelector(".newer")?.remove();
	if (review.dataset.head !== shown.head) area.prepend(notice("The branch has a newer commit than the one shown.", "Show it", openDiff, "asks newer"));
}

// A large change is counted in full only after its first screen is up.
let measured = "";
function measure() {
	if (!("unmeasured" in review.dataset) || measured === shown.head) return;
	measured = shown.head;
	piece("size", {}).catch(() => measured = "");
}

function showToggles() {
	for (const [name, on] of [["since", isSince()], ["split", isSplit()]]) {
		const button = review.querySelector(`[data-toggle=${name}]`);
		if (button) button.ariaPressed = on;
	}
}

const toggles = {
	since() {
		history.replaceState(null, "", location.pathname + (isSince() ? "" : "?since=review"));
		openDiff();
	},
	split() {
		localStorage.split = isSplit() ? "" : "yes";
		showToggles();
		reloadFiles();
	},
	keys() {
		if (!document.querySelector("dialog.keys")) document.body.append(fromTemplate("key-help"));
		document.querySelector("dialog.keys").showModal();
	},
};

review.addEventListener("click", ({target}) => toggles[target.closest("[data-toggle]")?.dataset.toggle]?.());
narrow.addEventListener("change", () => {
	showToggles();
	area.querySelector(".tree")?.toggleAttribute("open", !narrow.matches);
	if (localStorage.split) reloadFiles();
});

review.addEventListener("toggle", ({target}) => target.id === "send-review" && target.open && target.querySelector("textarea").focus(), true);

// The page's live part has changed.
new MutationObserver(changes => {
	const isOwn = ({target, attributeName}) => target.closest("[data-keep]") || attributeName === "aria-pressed" && target.ariaPressed;
	if (changes.every(isOwn)) return;
	showToggles();
	followBranch();
	drawThreads();
}).observe(review, {subtree: true, childList: true, attributeFilter: ["data-head", "data-merged", "data-state", "aria-pressed"]});

queueMicrotask(openDiff); // after the other files' declarations
