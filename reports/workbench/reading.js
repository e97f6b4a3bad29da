"use strict";
// Each choice holds the settings that it stands for. The server writes them into the study.

addEventListener("submit", async (event) => {
  event.preventDefault();
  const { target: form, submitter } = event;
  const chosen = [...form.querySelectorAll("[type=hidden], input:checked, select")].filter((x) => x.value);
  const typed = [...form.querySelectorAll("input:not([type])")].filter((x) => x.value !== x.defaultValue);
  const answers = [...chosen.map((x) => JSON.parse(x.value)), ...typed.map((x) => ({ [x.name]: x.value.trim() }))];
  form.querySelector(".fault")?.remove();
  submitter.disabled = true;
  const body = JSON.stringify({ scope: JSON.parse(form.dataset.scope), answers });
  const response = await fetch(".", { method: "POST", body }).catch(() => null);
  if (response?.ok) return location.reload();
  const textContent = response ? await response.text() : "The workbench does not answer. Start it again to go on.";
  form.append(Object.assign(document.createElement("p"), { className: "fault", role: "alert", textContent }));
  submitter.disabled = false;
});
