// The day, the hour and the kind of place that are asked about.
import { DAYS, dayOf, hourOf, hourText, next } from "./clock.js";
import { byId, element } from "./dom.js";

const chosen = (name) => document.querySelector(`[name=${name}]:checked`)?.value;
const choose = (name, value) => (document.querySelector(`[name=${name}][value="${value}"]`).checked = true);

export class Controls {
  #day = 0;

  constructor(changed) {
    DAYS.forEach((day, value) => {
      const input = element("input", { type: "radio", name: "day", value, ariaLabel: day });
      byId("days").append(element("label", {}, input, element("span", {}, day.slice(0, 3))));
    });
    for (const id of ["days", "hour", "any-time", "only"]) {
      byId(id).addEventListener("input", () => {
        if (id === "days") this.#day = Number(chosen("day"));
        if (id === "days" || id === "hour") byId("any-time").checked = false;
        this.#show();
        changed();
      });
    }
  }

  get only() {
    return chosen("only");
  }

  set only(value) {
    choose("only", value);
  }

  /** The chosen time that follows this moment, or null for any time. */
  timeAfter(moment) {
    return byId("any-time").checked ? null : next(moment, this.#day, byId("hour").valueAsNumber);
  }

  moveTo(moment) {
    [this.#day, byId("hour").value] = [dayOf(moment), hourOf(moment)];
    this.#show();
  }

  #show() {
    byId("clock").value = byId("hour").ariaValueText = hourText(byId("hour").value);
    const isTimed = !byId("any-time").checked;
    for (const input of byId("days").elements) input.checked = isTimed && Number(input.value) === this.#day;
  }
}
