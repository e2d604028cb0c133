"use strict";

function each(selector, set_up) {
  document.querySelectorAll(selector).forEach(set_up);
}

// A file input takes drops by itself; this only shows that it will.
each("input[type=file]", (input) => {
  for (const kind of ["dragenter", "dragleave", "drop"]) {
    input.addEventListener(kind, () => input.classList.toggle("over", kind === "dragenter"));
  }
});

each("[data-back]", (link) => link.addEventListener("click", (event) => {
  if (history.length > 1) {
    event.preventDefault();
    history.back();
  }
}));

each("[data-for-goal]", (field) => {
  const goal = field.closest("form").elements.goal;
  const show = () => field.classList.toggle("gone", !goal.selectedOptions[0].text.endsWith("…"));
  goal.addEventListener("change", show);
  window.addEventListener("pageshow", show);
  show();
});

each("[data-follow]", async (form) => {
  for (;;) {
    const response = await fetch(form.dataset.follow).catch(() => null);
    if (response?.redirected) return location.reload();
    if (!response?.ok) {
      await new Promise((resume) => setTimeout(resume, 2000));
      continue;
    }
    const job = await response.json();
    if (job.finished_at) return location.reload();
    form.querySelector("progress").value = job.progress;
    const stage = form.querySelector("[role=status]");
    if (stage.textContent !== job.stage) stage.textContent = job.stage;
  }
});

each("[data-steps]", (form) => {
  const steps = JSON.parse(form.dataset.steps);
  const slider = form.elements.step;
  const show = () => {
    const at = slider.valueAsNumber;
    const shown = {
      exact: steps.threshold[at],
      threshold: steps.threshold[at].toPrecision(3),
      caught: steps.caught[at].toLocaleString("en"),
      missed: (steps.caught.at(-1) - steps.caught[at]).toLocaleString("en"),
      false_alarms: steps.false_alarms[at].toLocaleString("en"),
      precision: `${(100 * steps.precision[at]).toPrecision(3)}%`,
    };
    each("[data-show]", (place) => { place.textContent = shown[place.dataset.show]; });
    slider.setAttribute("aria-valuetext", shown.threshold);
  };
  slider.addEventListener("input", show);
  show();
});
