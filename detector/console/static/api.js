// Talking to the hub. A refusal is thrown as an error with the hub's own words and its `status`.

const GIVE_UP_MILLISECONDS = 30_000;
const FRESH_SECONDS = 4;

export const NO_ANSWER = "the hub does not answer";

let answers = new Map();

async function request(method, path, body) {
  const response = await fetch(`${location.origin}/api${path}`, {
    method,
    body: JSON.stringify(body),
    headers: { "Content-Type": "application/json" },
    signal: AbortSignal.timeout(GIVE_UP_MILLISECONDS),
  }).catch(() => {
    throw new Error(method === "GET" ? NO_ANSWER : `${NO_ANSWER}, so this may not have been stored`);
  });
  const answer = await response.json().catch(() => {
    throw new Error(`the hub's answer cannot be read (status ${response.status})`);
  });
  if (!response.ok) throw Object.assign(new Error(answer.detail), { status: response.status });
  return answer;
}

/** Ask for something that changes nothing. The answer is reused for `seconds`, or until the next `write`. */
export async function read(path, { seconds = FRESH_SECONDS, body } = {}) {
  const key = JSON.stringify([path, body]);
  for (const [each, { until }] of answers) if (until <= performance.now()) answers.delete(each);
  if (answers.has(key)) return answers.get(key).answer;
  const kept = answers; // a write replaces them, and an answer that crossed it is then not kept
  const answer = await request(body ? "POST" : "GET", path, body);
  kept.set(key, { answer, until: performance.now() + 1000 * seconds });
  return answer;
}

export const write = (path, body, method = "POST") => request(method, path, body).finally(() => (answers = new Map()));

export const isRefusal = ({ status }) => status >= 400 && status < 500;

/** A path with a query, without the parameters that are empty. */
export function withQuery(path, parameters) {
  const given = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value));
  return given.size ? `${path}?${given}` : path;
}
