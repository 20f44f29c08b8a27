// Sending forms, and showing that they were taken.

// Refusal is the API's error.
class Refusal extends Error {
	constructor(answer, status) {
		super(answer.error);
		this.status = status;
		this.details = answer.details ?? {};
	}
}

async function answerTo(url, options) {
	const response = await fetch(url, options).catch(() => {
		throw new Error("the server did not answer; check whether it happened before you try again");
	});
	const answer = await response.json().catch(() => ({error: `the server answered ${response.status}`}));
	if (!response.ok) throw new Refusal(answer, response.status);
	return answer;
}

// send makes a change. An update needs the version of what the page shows, which the server gives a form as data-version.
function send(url, body, seenVersion) {
	const headers = withProof();
	if (typeof body === "string") headers["Content-Type"] = "application/json";
	if (seenVersion) headers["Belay-If-Version"] = seenVersion;
	return answerTo(url, {method: "POST", headers, body});
}

async function signIn(form) {
	const link = form.elements.link.value.trim().split("#").at(-1);
	const answer = await send("/sign-in", JSON.stringify({link})).catch(error => {
		if (error.status !== 409) throw error;
		if (!confirm(error.message)) throw new Error("the link was not used, so it still works for the person whom it is for");
		return send("/sign-in", JSON.stringify({link, replace: true}));
	});
	if (answer.proof !== localStorage.proof && location.pathname === "/sign-in") sessionStorage.clear();
	localStorage.proof = answer.proof;
	form.dataset.leaving = "";
	if (location.pathname === "/sign-in") location.replace("/" + location.search);
	else location.reload();
}

function showIn(id, text) {
	const dialog = document.getElementById(id);
	dialog.querySelector("pre").textContent = text;
	dialog.showModal();
	return new Promise(closed => dialog.addEventListener("close", closed, {once: true}));
}

const fieldAt = (answer, path) => path.split(".").reduce((value, key) => value?.[key], answer);

let toastTimer;
function showToast(text, failed) {
	const toast = document.getElementById("toast");
	toast.textContent = text;
	toast.className = failed ? "bad" : "";
	clearTimeout(toastTimer);
	toastTimer = setTimeout(() => toast.textContent = "", failed ? 8000 : 2500);
}

async function isConfirmed(form) {
	if (!form.dataset.confirm) return true;
	const dependents = form.dataset.dependents ? await answerTo(form.dataset.dependents, {headers: withProof()}) : [];
	const named = dependents.length > 12 ? [...dependents.slice(0, 12), "And more."] : dependents;
	return confirm([form.dataset.confirm, named.join("\n")].join("\n\n").trim());
}

async function carryOut(form, submitter) {
	const address = submitter?.getAttribute("formaction") ?? form.getAttribute("action"), body = bodyOf(form, submitter);
	if (form.dataset.confirm && !await isConfirmed(form)) return;
	const answer = await send(address, body, form.dataset.version);
	forgetDrafts(form);
	if (address === "/sign-out") sessionStorage.clear();
	const {show, next} = form.dataset, shown = show && fieldAt(answer, show);
	if (shown) await showIn("once", shown);
	const said = form.dataset.report?.split(" ").flatMap(path => fieldAt(answer, path) ?? []).join("\n\n") || form.dataset.done;
	if (said) await showIn("report", said);
	const sign = address.startsWith("/send/DELETE/") ? "Deleted" : form.dataset.version && controlsOf(form).some(isEdited) ? "Saved" : "";
	if (next) {
		// Only an OAuth sign-in takes a whole URL from the response.
		const whole = /^{(\w+)}$/.exec(next);
		const target = whole ? answer[whole[1]] : next.replace(/{([\w.]+)}/g, (_, path) => encodeURIComponent(fieldAt(answer, path)));
		if (whole && !/^https?:/.test(target)) return;
		// The form stays busy while the next page loads, so that another click does not send it again.
		if (!target.includes("#")) form.dataset.leaving = "";
		sessionStorage.toast = sign;
		location.assign(target);
		return;
	}
	form.closest("details.closes")?.removeAttribute("open");
	await refresh(form);
	if (!shown && !said) showToast(sign || "Done");
}

document.addEventListener("submit", async event => {
	const form = event.target;
	if (form.getAttribute("method") !== "post") return;
	event.preventDefault();
	if (form.ariaBusy) return;
	form.ariaBusy = "true";
	clearMessages(form);
	try {
		await (form.getAttribute("id") === "sign-in" ? signIn(form) : carryOut(form, event.submitter));
	} catch (error) {
		// A page's own script may set onrefusal, to show a refusal in its own way.
		if (form.onrefusal) await form.onrefusal(error);
		else if (error.status !== 409 || !await reconcile(form, error)) showRefusal(form, error);
	}
	if ("leaving" in form.dataset) return;
	form.ariaBusy = null;
	form.dispatchEvent(new Event("settled"));
});

// Forms with data-autosave. In one that only navigates, it applies to the selects. Arrow keys change a closed select at each
// step, so such a change waits for Enter or for the focus to leave.
{
	let stepping = false;
	const autosaving = control => control.form && "autosave" in control.form.dataset && (control.options || control.form.method === "post");
	const save = control => {
		const {form, value} = control;
		// A control that is back at its saved value drops its message, which would keep live updates away.
		if (!form.ariaBusy) return isEdited(control) ? form.requestSubmit() : clearMessages(form);
		form.addEventListener("settled", () => {
			control.value = value;
			if (!form.querySelector("output:not(:empty)")) save(control);
		}, {once: true});
	};
	document.addEventListener("keydown", ({target, key}) => {
		if (!target.options || !autosaving(target)) return;
		stepping = !["Enter", " ", "Tab"].includes(key);
		if (key === "Enter" && isEdited(target)) save(target);
	});
	for (const type of ["keyup", "pointerdown"]) document.addEventListener(type, () => stepping = false);
	document.addEventListener("change", ({target}) => autosaving(target) && !stepping && save(target));
	document.addEventListener("focusout", ({target}) => target.options && autosaving(target) && !target.form.ariaBusy && save(target));
}

// In a form with data-either, changing one control empties the others.
document.addEventListener("input", ({target}) => {
	if (!target.form || !("either" in target.form.dataset)) return;
	for (const other of controlsOf(target.form)) if (other !== target) other.value = "";
});
