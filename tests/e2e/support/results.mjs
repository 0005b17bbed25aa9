// A reporter of node:test for tests/run: a line for each test, which starts PASS, FAIL or SKIP.
// Each measurement that statistically() repeated adds a line that starts REPEATED.

function outcome({ type, data }, hasSubtests) {
  const reason = data.skip ?? data.todo;
  if (reason) return `SKIP ${data.name}: ${reason}`;
  if (type === "test:pass") return hasSubtests ? undefined : `PASS ${data.name}`;
  return data.details.error.failureType === "subtestsFailed" ? undefined : `FAIL ${data.name}`;
}

export default async function* results(events) {
  let lastNesting = 0;
  for await (const event of events) {
    if (event.type === "test:diagnostic" && event.data.message.startsWith("REPEATED ")) {
      yield `${event.data.message.replace(/\s+/g, " ")}\n`;
    }
    if (event.type !== "test:pass" && event.type !== "test:fail") continue;
    // A test is reported just after its subtests, which count in its place.
    const line = outcome(event, lastNesting > event.data.nesting);
    lastNesting = event.data.nesting;
    if (line) yield `${line.replace(/\s+/g, " ")}\n`;
  }
}
