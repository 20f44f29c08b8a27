// The buttons that end a review: tying them to the commit on the screen, leaving no typed comment behind, and showing a refusal.

const sayRefusal = text => document.getElementById("refusal").textContent = text;

// A conflict and a failed check have panels of their own, and the API's words for them are meant for a terminal.
async function showRefusedDecision(error, head) {
	await refresh();
	if (error.details?.conflicts) await openDiff();
	else if (error.status === 409 && head !== review.dataset.head) sayRefusal("There is a newer commit. Show it first.");
	else if (!("output" in (error.details ?? {}))) sayRefusal(sentence(error));
}

const hasTypedComments = () => storedEditors().length > 0 || editedDrafts().length > 0;

// sendWithTypedComments adds what is typed in editors to the review, and then sends the form again.
async function sendWithTypedComments(form, submitter) {
	if (form.ariaBusy) return;
	form.ariaBusy = "true";
	try {
		for (const key of storedEditors()) await saveEditor(key);
		for (const edited of editedDrafts()) await saveEditedDraft(edited);
	} catch (error) {
		return form.querySelector(":scope > output").textContent = `Nothing was sent, since a comment could not be saved: ${error.message}`;
	} finally {
		form.ariaBusy = null;
	}
	form.requestSubmit(submitter);
}

// This runs before console.js reads the form.
review.addEventListener("submit", event => {
	const {target: form, submitter} = event, head = shown?.head || review.dataset.head;
	const holdBack = () => {
		event.preventDefault();
		event.stopPropagation();
	};
	if (form.elements.head) form.elements.head.value = head;
	if (submitter?.hasAttribute("data-head-in-address")) submitter.setAttribute("formaction", `${form.getAttribute("action")}?head=${head}`);
	if (form.matches(".heading form, .merge")) {
		sayRefusal("");
		form.onrefusal = error => showRefusedDecision(error, head);
	}
	if (form.matches(".merge") && (hasTypedComments() || review.querySelector("#send-review textarea")?.value)) {
		if (!confirm("You have typed a comment that is not sent. Merge all the same?")) holdBack();
	} else if (form.getAttribute("action") === review.dataset.send && hasTypedComments()) {
		holdBack();
		sendWithTypedComments(form, submitter);
	}
}, true);
