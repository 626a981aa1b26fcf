#include "harness/ibs_audit.h"

bool expect_ibs_samples(struct check *check, const struct ibs_session *session, enum ibs_unit unit)
{
	const struct ibs_stream *stream = &session->streams[unit];
	unsigned unknown = ibs_unknown_nmis(session);

	record(check, "~samples=%u ~nmis=%u ~empty=%u unknown=%u lost=%d", stream->samples,
	       session->nmis, session->empty, unknown, stream->stalled);
	if (stream->stalled && stream->samples)
		finding(check, "ibs-stalls-after-lost-nmi", "unit=%s ~samples=%u valid=1",
			ibs_unit_name(unit), stream->samples);
	return expect_eq(check, "NMIs with no source", unknown, 0) &&
	       expect_eq(check, "samples with no NMI", stream->stalled, 0) &&
	       expect_at_least(check, "samples", stream->samples, stream->wanted);
}

bool sample_and_expect(struct check *check, enum ibs_unit unit, struct ibs_stream stream,
		       void *context)
{
	struct ibs_session session = {.context = context};

	session.streams[unit] = stream;
	ibs_perform(&session, unit);
	return expect_ibs_samples(check, &session, unit);
}
