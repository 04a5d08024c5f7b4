// Asking the server.

import { released } from "./pointer.js";

export const NO_ANSWER = "The server doesn't answer. Check that 'parspade explore' and any ssh forwarding still run.";

const address = new URL(location);
let untried = address.searchParams.get("token");

export const token = () => encodeURIComponent(untried ?? localStorage.getItem("token") ?? "");

// The token moves from the address to this origin's storage, so a copied URL doesn't carry it.
// All tabs share that storage, so only a token that the server has accepted goes there.
function keepToken() {
  localStorage.setItem("token", untried);
  untried = null;
  address.searchParams.delete("token");
  history.replaceState(null, "", address);
}

export async function get(route, parameters = "", signal = null) {
  const headers = { Authorization: `Bearer ${token()}` };
  const [accepted, text] = await fetch(`api/${route}?${new URLSearchParams(parameters)}`, { headers, signal })
    .then(async (response) => [response.ok, await response.text()])
    .catch(() => [false, NO_ANSWER]);
  await released();
  if (!accepted) throw new Error(text);
  if (untried !== null) keepToken();
  return JSON.parse(text);
}

// Returns a function that asks `route`. One request runs at a time, and of those made meanwhile only
// the last is sent. Aborting wouldn't do: the server would still work through every one.
// The function's promise is kept once the last answer is shown.
export function latest(route, region, show, fail) {
  let waiting = null;
  let running = null;

  async function run() {
    region.ariaBusy = "true";
    while (waiting !== null) {
      const sent = waiting;
      waiting = null;
      await get(route, sent)
        .then((answer) => show(answer, sent))
        .catch(fail);
    }
    running = null;
    region.ariaBusy = "false";
  }

  return (parameters) => {
    waiting = parameters;
    return (running ??= run());
  };
}
