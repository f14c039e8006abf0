// Times on the person's own clock. A moment is a Date whose UTC fields show that clock, and the clock's offset.

export const DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const WEEK = 7 * 24 * HOUR;

export const parse = (text) => ({ wall: new Date(`${text.slice(0, 19)}Z`), offset: text.slice(19) });
export const write = ({ wall, offset }) => wall.toISOString().slice(0, 19) + offset;
export const dayOf = ({ wall }) => (wall.getUTCDay() + 6) % 7;
export const hourOf = ({ wall }) => wall.getUTCHours();
export const hourText = (hour) => `${String(hour).padStart(2, "0")}:00`;
export const anHourAfter = ({ wall, offset }) => ({ wall: new Date(+wall + HOUR), offset });

export function now() {
  const minutes = -new Date().getTimezoneOffset();
  const offset = (minutes < 0 ? "-" : "+") + new Date(Math.abs(minutes) * MINUTE).toISOString().slice(11, 16);
  return { wall: new Date(Date.now() + minutes * MINUTE), offset };
}

/** The first time after the moment that the clock strikes this hour on this day. */
export function next(moment, day, hour) {
  const ahead = ((day - dayOf(moment)) * 24 + hour - hourOf(moment)) * HOUR;
  return { ...moment, wall: new Date(Math.floor(moment.wall / HOUR) * HOUR + (ahead > 0 ? ahead : ahead + WEEK)) };
}

export function describe(moment) {
  const date = moment.wall.toLocaleDateString("en-GB", { day: "numeric", month: "short", timeZone: "UTC" });
  return `${DAYS[dayOf(moment)].slice(0, 3)} ${date}, ${moment.wall.toISOString().slice(11, 16)}`;
}
