"use strict";

const PAUSE_MS = 250;
const UNREACHABLE = "The service cannot be reached. What you have entered is still here: try again soon.";
const all = (selector, root = document) => [...root.querySelectorAll(selector)];

// Listen at the document, since parts of a page are replaced.
function on(kind, selector, act) {
  document.addEventListener(kind, (event) => {
    const element = event.target.closest?.(selector);
    if (element) act(element, event);
  });
}

// Forms are sent from here, so that a refusal leaves every field and chosen file as it was.
async function send(form, address, button) {
  const data = new FormData(form, button);
  const body = form.enctype.startsWith("multipart") ? data : new URLSearchParams(data);
  try {
    const response = await fetch(address, { method: "POST", body, headers: { "Rarecast-Script": "1" } });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    return { next: response.headers.get("Location"), ok: response.ok, page };
  } catch {
    return { ok: false };
  }
}

function clearRefusal(form) {
  all(".refusal", form).forEach((note) => note.remove());
  all("[aria-invalid]", form).forEach((control) => control.removeAttribute("aria-invalid"));
}

function showRefusal(form, message, { field, column } = {}, takeFocus = true) {
  clearRefusal(form);
  const note = Object.assign(document.createElement("p"), { className: "note bad refusal", role: "alert", tabIndex: -1, textContent: message });
  const row = all("[data-column]", form).find((element) => element.dataset.column === column);
  const control = field && [...form.elements].find((own) => !own.matches(":disabled") && [own.id, own.name].includes(field));
  if (row) {
    (row.querySelector("th") ?? row).append(note);
  } else if (control) {
    control.setAttribute("aria-invalid", "true");
    control.closest("[hidden]")?.removeAttribute("hidden");
    (control.closest("label") ?? control).after(note);
  } else {
    form.prepend(note);
  }
  for (let part = note; (part = part.parentElement.closest("details")); ) part.open = true;
  if (takeFocus) note.focus();
  else note.scrollIntoView({ block: "nearest" });
}

function showAnswer(form, answer, takeFocus) {
  if (answer.ok) {
    clearRefusal(form);
    all("[data-swap]", answer.page).forEach(swap);
    showParts();
  } else {
    const alert = answer.page?.querySelector("[role=alert]");
    showRefusal(form, alert?.textContent ?? UNREACHABLE, alert?.dataset, takeFocus);
  }
}

// A part that holds controls has a key, and is replaced only when that changes.
function swap(fresh) {
  const old = document.getElementById(fresh.id);
  if (old && (!fresh.dataset.swap || fresh.dataset.swap !== old.dataset.swap)) old.replaceWith(fresh.cloneNode(true));
}

on("submit", "form[method=post]", async (form, event) => {
  if (form.ariaBusy) return event.preventDefault();
  if (form.dataset.plain === undefined) event.preventDefault();
  const button = event.submitter;
  if (button?.dataset.confirm && !confirm(button.dataset.confirm)) return;
  const size = all("[type=file]", form).flatMap((input) => [...input.files]).reduce((sum, file) => sum + file.size, 0);
  const most = Number(document.body.dataset.mostBytes);
  if (size > most) return showRefusal(form, `That is ${size.toLocaleString("en")} bytes, and this service takes ${most.toLocaleString("en")} at most. Send fewer rows, or compress the file.`, { field: "file" });
  form.ariaBusy = "true";
  if (!event.defaultPrevented) return;
  const answer = await send(form, button?.getAttribute("formaction") ?? form.getAttribute("action") ?? "", button);
  // The form stays busy while the next page loads, so a second click does nothing.
  if (answer.next) return location.assign(answer.next);
  form.ariaBusy = null;
  showAnswer(form, answer, true);
  if (answer.ok) document.querySelector("[data-result]")?.focus();
});

// A form with data-live shows the effect of each change. Only the latest answer counts.
let latest = 0;
async function refresh(form) {
  const own = ++latest;
  all("[data-outdated-by-change]").forEach((part) => { part.inert = true; });
  await new Promise((resume) => setTimeout(resume, PAUSE_MS));
  const answer = own === latest && await send(form, form.dataset.live);
  if (own !== latest) return;
  if (answer.next) location.assign(answer.next);
  else showAnswer(form, answer, false);
}

on("change", "[data-rereads]", (part) => refresh(part.closest("form")));
on("input", "[data-as-typed]", (form, event) => {
  const { slider, goal, goal_value: value } = form.elements;
  if (event.target === slider) {
    goal.value = "threshold";
    value.value = slider.value === slider.max ? 0 : Number((100 / (1 + Math.exp(slider.valueAsNumber))).toPrecision(4));
  } else if (event.target === value && goal.value === "threshold" && value.valueAsNumber > 0) {
    slider.value = Math.log(100 / value.valueAsNumber - 1);
  }
  showParts();
  refresh(form);
});

// Enter would otherwise press the form's first button, which may start a training.
on("keydown", "[data-enter] input", (input, event) => {
  if (event.key !== "Enter") return;
  event.preventDefault();
  const button = document.getElementById(input.closest("[data-enter]").dataset.enter);
  if (button) button.click();
  else if (input.form.dataset.live) refresh(input.form);
});

on("click", "[data-roles]", (button) => {
  const roles = new Map(JSON.parse(button.dataset.roles));
  for (const row of all("[data-column]")) {
    if (roles.has(row.dataset.column)) row.querySelector("[name=role]").value = roles.get(row.dataset.column);
  }
  refresh(button.form);
});

// data-when="goal a b" shows a part only while the control `goal` is a or b.
function showParts() {
  for (const part of all("[data-when]")) {
    const [name, ...values] = part.dataset.when.split(" ");
    part.hidden = part.disabled = !values.includes(part.closest("form").elements[name].value);
  }
}
on("change", "select", showParts);

function isChanged(control) {
  if (control.options) return control.selectedIndex !== Math.max(0, [...control.options].findIndex((own) => own.defaultSelected));
  return control.type === "checkbox" ? control.checked !== control.defaultChecked : control.value !== control.defaultValue;
}

// After Back, the browser puts the controls back as they were, but not what they led to.
addEventListener("pageshow", () => setTimeout(() => {
  all("form").forEach((form) => { form.ariaBusy = null; });
  showParts();
  all("form[data-live]").filter((form) => all("select, textarea, input:not([type=range])", form).some(isChanged)).forEach(refresh);
}));
showParts();

// A file input takes drops by itself; this only shows that it will.
for (const kind of ["dragenter", "dragleave", "drop"]) {
  on(kind, "input[type=file]", (input) => input.classList.toggle("over", kind === "dragenter"));
}

on("click", "[data-back]", (link, event) => {
  if (history.length > 1) {
    event.preventDefault();
    history.back();
  }
});

all("[data-follow]").forEach(async (form) => {
  const stage = form.querySelector("[role=status]");
  for (;;) {
    const response = await fetch(form.dataset.follow).catch(() => null);
    if (response?.redirected || response?.status === 404) return location.reload();
    const job = response?.ok && await response.json().catch(() => null);
    if (job?.finished_at) return location.reload();
    form.querySelector("[data-outage]").hidden = Boolean(job);
    if (job) {
      form.querySelector("progress").value = job.progress;
      if (stage.textContent !== job.stage) stage.textContent = job.stage;
    } else {
      await new Promise((resume) => setTimeout(resume, 2000));
    }
  }
});
