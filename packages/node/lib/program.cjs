/** The path of the `msgtape` binary, which comes in a package of its own for each system. */
exports.program = () => {
  const system = `${process.platform}-${process.arch}`;
  const file = process.platform === "win32" ? "msgtape.exe" : "msgtape";
  try {
    return process.env.MSGTAPE_BINARY || require.resolve(`@msgtape/${system}/${file}`);
  } catch (cause) {
    const advice = "pack it on such a machine, or name a binary in MSGTAPE_BINARY";
    throw new Error(`this msgtape package has no binary for ${system}: ${advice}`, { cause });
  }
};
