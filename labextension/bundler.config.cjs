// The default ids are hashes of absolute paths, so the committed bundle would differ in each checkout.
module.exports = { optimization: { moduleIds: 'natural', chunkIds: 'natural' } };
