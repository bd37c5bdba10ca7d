CREATE TABLE public.alarms (
    project text NOT NULL,
    due_at timestamp with time zone NOT NULL
);
CREATE TABLE public.alembic_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.build_orders (
    id bigint NOT NULL,
    build_id bigint NOT NULL,
    host text NOT NULL,
    environment text NOT NULL,
    platform text NOT NULL,
    state character varying(32) NOT NULL,
    compiled json,
    log text NOT NULL,
    started_at timestamp with time zone NOT NULL
);
CREATE SEQUENCE public.build_orders_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.build_orders_id_seq OWNED BY public.build_orders.id;
CREATE TABLE public.builds (
    id bigint NOT NULL,
    key text NOT NULL,
    project text NOT NULL,
    spec json NOT NULL,
    compilation json,
    created_at timestamp with time zone NOT NULL
);
CREATE SEQUENCE public.builds_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.builds_id_seq OWNED BY public.builds.id;
CREATE TABLE public.callbacks (
    job_id bigint NOT NULL,
    not_before timestamp with time zone NOT NULL,
    tries bigint NOT NULL,
    problem text NOT NULL
);
CREATE TABLE public.case_lists (
    sha256 text NOT NULL,
    zipped_json bytea NOT NULL
);
CREATE TABLE public.cells (
    id bigint NOT NULL,
    project text NOT NULL,
    source character varying(32) NOT NULL,
    op text NOT NULL,
    variant text NOT NULL,
    dtype text NOT NULL,
    runtime text NOT NULL,
    mode text NOT NULL,
    "check" character varying(32) NOT NULL,
    device_model text NOT NULL,
    environment text NOT NULL,
    device_kind text NOT NULL
);
CREATE SEQUENCE public.cells_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.cells_id_seq OWNED BY public.cells.id;
CREATE TABLE public.devices (
    id text NOT NULL,
    kind text NOT NULL,
    model text NOT NULL,
    host text NOT NULL,
    catalog text NOT NULL,
    allows_builds boolean NOT NULL,
    offers json NOT NULL,
    kernels json NOT NULL,
    reported_health character varying(32) NOT NULL,
    reported_reason text NOT NULL,
    drained boolean NOT NULL,
    probe json,
    last_seen timestamp with time zone NOT NULL,
    online_until timestamp with time zone NOT NULL
);
CREATE TABLE public.failures (
    id bigint NOT NULL,
    result_id bigint NOT NULL,
    summary json NOT NULL,
    change character varying(32),
    error_map json,
    output text NOT NULL,
    script text NOT NULL
);
CREATE SEQUENCE public.failures_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.failures_id_seq OWNED BY public.failures.id;
CREATE TABLE public.jobs (
    id bigint NOT NULL,
    project text NOT NULL,
    source character varying(32) NOT NULL,
    spec json NOT NULL,
    branch text,
    commit text,
    pull_request bigint,
    priority bigint NOT NULL,
    build_id bigint,
    baseline_until bigint NOT NULL,
    baseline_only boolean NOT NULL,
    rerun_of bigint,
    submitter text NOT NULL,
    token_id bigint,
    idempotency_key text,
    import_digest text,
    state character varying(32) NOT NULL,
    needs_approval boolean NOT NULL,
    catalog text,
    confirming boolean NOT NULL,
    conclusion character varying(32),
    reason text NOT NULL,
    notes json NOT NULL,
    tally json NOT NULL,
    created_at timestamp with time zone NOT NULL,
    started_at timestamp with time zone,
    served_at timestamp with time zone,
    ended_at timestamp with time zone,
    pruned boolean NOT NULL
);
CREATE SEQUENCE public.jobs_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.jobs_id_seq OWNED BY public.jobs.id;
CREATE TABLE public.known_failures (
    id bigint NOT NULL,
    project text NOT NULL,
    pattern json NOT NULL,
    cause text NOT NULL,
    reason text NOT NULL,
    link text,
    expires date NOT NULL,
    author text NOT NULL,
    created_at timestamp with time zone NOT NULL,
    passed_in bigint
);
CREATE SEQUENCE public.known_failures_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.known_failures_id_seq OWNED BY public.known_failures.id;
CREATE TABLE public.latest_results (
    branch text NOT NULL,
    cell_id bigint NOT NULL,
    result_id bigint NOT NULL,
    ran_at timestamp with time zone NOT NULL
);
CREATE TABLE public.projects (
    name text NOT NULL,
    settings json NOT NULL
);
CREATE TABLE public.results (
    id bigint NOT NULL,
    job_id bigint NOT NULL,
    cell_id bigint NOT NULL,
    setup_id bigint NOT NULL,
    branch text,
    ran_at timestamp with time zone NOT NULL,
    verdict character varying(32) NOT NULL,
    cases bigint NOT NULL,
    case_list text NOT NULL,
    outcomes text NOT NULL,
    failing_classes json NOT NULL,
    reason text NOT NULL,
    worst_error double precision,
    kernels json NOT NULL,
    allowances json NOT NULL,
    seconds double precision NOT NULL,
    change character varying(32),
    blocking boolean NOT NULL,
    known_failure_id bigint
);
CREATE SEQUENCE public.results_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.results_id_seq OWNED BY public.results.id;
CREATE TABLE public.secrets (
    project text NOT NULL,
    name character varying(32) NOT NULL,
    value text NOT NULL,
    set_at timestamp with time zone NOT NULL
);
CREATE TABLE public.setups (
    id bigint NOT NULL,
    sha256 text NOT NULL,
    device_id text NOT NULL,
    chip text NOT NULL,
    host text NOT NULL,
    versions json NOT NULL,
    flags json NOT NULL
);
CREATE SEQUENCE public.setups_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.setups_id_seq OWNED BY public.setups.id;
CREATE TABLE public.shards (
    id bigint NOT NULL,
    job_id bigint NOT NULL,
    runtime text NOT NULL,
    environment text NOT NULL,
    device_kind text NOT NULL,
    device_model text NOT NULL,
    only_devices json NOT NULL,
    excluded_chips json NOT NULL,
    work json NOT NULL,
    weight bigint NOT NULL,
    is_recheck boolean NOT NULL,
    state character varying(32) NOT NULL,
    losses bigint NOT NULL,
    device_id text,
    lease_token text,
    lease_until timestamp with time zone,
    created_at timestamp with time zone NOT NULL,
    leased_at timestamp with time zone,
    ended_at timestamp with time zone
);
CREATE SEQUENCE public.shards_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.shards_id_seq OWNED BY public.shards.id;
CREATE TABLE public.sign_ins (
    sha256 text NOT NULL,
    token_id bigint NOT NULL,
    expires_at timestamp with time zone NOT NULL
);
CREATE TABLE public.tokens (
    id bigint NOT NULL,
    name text NOT NULL,
    role character varying(32) NOT NULL,
    rights json NOT NULL,
    sha256 text NOT NULL,
    preset text,
    created_at timestamp with time zone NOT NULL,
    revoked_at timestamp with time zone
);
CREATE SEQUENCE public.tokens_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.tokens_id_seq OWNED BY public.tokens.id;
CREATE TABLE public.trigger_jobs (
    job_id bigint NOT NULL,
    trigger_id bigint NOT NULL
);
CREATE TABLE public.triggers (
    id bigint NOT NULL,
    project text NOT NULL,
    kind character varying(32) NOT NULL,
    subject text NOT NULL,
    delivery text,
    forced boolean NOT NULL,
    state character varying(32) NOT NULL,
    created_at timestamp with time zone NOT NULL,
    commit text,
    branch text,
    from_fork boolean NOT NULL,
    fleet text,
    note text NOT NULL,
    stopped boolean NOT NULL,
    is_current boolean NOT NULL,
    told_held boolean,
    not_before timestamp with time zone NOT NULL,
    tries bigint NOT NULL,
    problem text NOT NULL
);
CREATE SEQUENCE public.triggers_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.triggers_id_seq OWNED BY public.triggers.id;
CREATE TABLE public.turns (
    name text NOT NULL,
    holder text NOT NULL,
    until timestamp with time zone NOT NULL
);
ALTER TABLE ONLY public.build_orders ALTER COLUMN id SET DEFAULT nextval('public.build_orders_id_seq'::regclass);
ALTER TABLE ONLY public.builds ALTER COLUMN id SET DEFAULT nextval('public.builds_id_seq'::regclass);
ALTER TABLE ONLY public.cells ALTER COLUMN id SET DEFAULT nextval('public.cells_id_seq'::regclass);
ALTER TABLE ONLY public.failures ALTER COLUMN id SET DEFAULT nextval('public.failures_id_seq'::regclass);
ALTER TABLE ONLY public.jobs ALTER COLUMN id SET DEFAULT nextval('public.jobs_id_seq'::regclass);
ALTER TABLE ONLY public.known_failures ALTER COLUMN id SET DEFAULT nextval('public.known_failures_id_seq'::regclass);
ALTER TABLE ONLY public.results ALTER COLUMN id SET DEFAULT nextval('public.results_id_seq'::regclass);
ALTER TABLE ONLY public.setups ALTER COLUMN id SET DEFAULT nextval('public.setups_id_seq'::regclass);
ALTER TABLE ONLY public.shards ALTER COLUMN id SET DEFAULT nextval('public.shards_id_seq'::regclass);
ALTER TABLE ONLY public.tokens ALTER COLUMN id SET DEFAULT nextval('public.tokens_id_seq'::regclass);
ALTER TABLE ONLY public.triggers ALTER COLUMN id SET DEFAULT nextval('public.triggers_id_seq'::regclass);
INSERT INTO public.alarms VALUES ('plugin', '2026-12-26 18:17:00+00');
INSERT INTO public.alembic_version VALUES ('0001');
INSERT INTO public.build_orders VALUES (1, 1, 'host1', 'default', 'linux-x86_64', 'ready', NULL, 'installed', '2026-12-26 10:39:52.251481+00');
INSERT INTO public.build_orders VALUES (2, 2, 'host1', 'default', 'linux-x86_64', 'failed', NULL, 'no matching distribution', '2026-12-26 10:39:52.322811+00');
INSERT INTO public.build_orders VALUES (3, 3, 'host1', 'default', 'linux-x86_64', 'ready', NULL, 'installed', '2026-12-26 10:39:53.734902+00');
INSERT INTO public.build_orders VALUES (4, 4, 'host1', 'default', 'linux-x86_64', 'ready', NULL, 'installed', '2026-12-26 10:39:53.752423+00');
INSERT INTO public.build_orders VALUES (5, 6, 'host1', 'default', 'linux-x86_64', 'building', NULL, '', '2026-12-26 10:39:56.447412+00');
INSERT INTO public.builds VALUES (1, 'b8fdbd448bca584d6aab89357feca2c2da0f27a634594a98d6fab22990c60a5a', 'default', '{"requirements": [], "wheels": [{"name": "a-1-py3-none-any.whl", "sha256": "4345443f7b6f6331609f4c4dcda97ed47cbf398502aedadb7ffb70552d14fd77"}], "commit": null, "indexes": [], "on_base": true}', NULL, '2026-12-26 10:39:52.226413+00');
INSERT INTO public.builds VALUES (2, '6228833c7a733e0ded5d46e47166ba3568e00927778bf9c2381d6b1612a744fe', 'default', '{"requirements": ["paddlepaddle==0.1"], "wheels": [], "commit": null, "indexes": [], "on_base": true}', NULL, '2026-12-26 10:39:52.306149+00');
INSERT INTO public.builds VALUES (3, '96e15c9613ced804a6f4dbc5b5d700ab2633c8668fb84f7571b85719ae5c233d', 'plugin', '{"requirements": [], "wheels": [], "commit": "356a192b7913b04c54574d18c28d46e6395428ab", "indexes": [], "on_base": true}', '{"checkout": {"repository": "file:///srv/kernels.git", "commit": "356a192b7913b04c54574d18c28d46e6395428ab"}, "command": "make"}', '2026-12-26 10:39:53.686665+00');
INSERT INTO public.builds VALUES (4, '18d51262e4cfdcdb499c9d9ccb453809f9375aec9cd32877fb4560feef013d69', 'plugin', '{"requirements": [], "wheels": [], "commit": "da4b9237bacccdf19c0760cab7aec4a8359010b0", "indexes": [], "on_base": true}', '{"checkout": {"repository": "file:///srv/kernels.git", "commit": "da4b9237bacccdf19c0760cab7aec4a8359010b0"}, "command": "make"}', '2026-12-26 10:39:53.695306+00');
INSERT INTO public.builds VALUES (5, 'f6b9f7405d6754ca6edefea15407658e9d89af97bf94d2ec60833f1974dc741a', 'plugin', '{"requirements": [], "wheels": [], "commit": "1b6453892473a467d07372d45eb05abc2031647a", "indexes": [], "on_base": true}', '{"checkout": {"repository": "file:///srv/kernels.git", "commit": "1b6453892473a467d07372d45eb05abc2031647a"}, "command": "make"}', '2026-12-26 10:39:55.796376+00');
INSERT INTO public.builds VALUES (6, '5ef508bbed22da41d66db24aad4ce92ee073723af6a03ebe1187c2202830d365', 'default', '{"requirements": ["paddlepaddle==3.0.0"], "wheels": [], "commit": null, "indexes": [], "on_base": true}', NULL, '2026-12-26 10:39:56.433763+00');
INSERT INTO public.callbacks VALUES (12, '2026-12-26 10:39:58.696298+00', 2, 'POST http://receiver.invalid/done answered 503 null');
INSERT INTO public.case_lists VALUES ('187c6f275fe951d653bedbe565435af90465054f870c3f035f4f084b42166b73', '\x789ca598dd8eda3014845fa5da2b47b5917fb00395f64922544525a0a8c159c5a9c4e3d7eeb2594849eb33b9801bfc79c6f69ce384eaa5ebcfdf437f1a2ff5f5dba9ebebd168767df5fd70a9bbca70531e8a4d689a2333c50bfff2bfe15b6e0fbcbeb6e1556298c2308d6182c0b182b0138a30d672cae86883bcc10a3915cd15375c734ddfe2392a08a7aa23a912cb0d223c8769d2894d9f3fb360ebfe7b028a05cbcbc3268c437b6c8e18453d6726b92992f3fc0c7e207191e4aafd603522a7613983c819588ed0343fe54a586e87c8ed60b93d22b787e59485a249bf51264107093a5c10ca8bc20363a06a3778b91ba8decd8a82c72a1e2f790709ba15825b48708b0b4275e856d4a1c6ea42e385a134d44b13864b42fd3461f0e56ba1a34c182e0935d584e192507c12069fa5d4d865953840546ea42a2a2b25a1f954464aae89a19b84e4f454447895b87119c02fdf9e22c38493dcc922fb0574ce6df31e30e7587c15db9397c7545a9eca373bc332bdce28ccaa00bd0accac00dd4ee7f2cec72f200a772c350e7728d1f95b57fb318e79df006e241784dd7e4e67ba7f0e13fdb7718a733304464ac92395e9f71122fafcd1fb3032422c2620d3dd341e2ab4eae1ef8ba16e4313086c66b79cfed19284d112590cd4f621282d261faa2fbd3f33b1db58594abb73ceee9dd15ad9e6ab2963fea3f1e7bfe50767854466d456284055b3a044ada5c5694815b6380b7169e16d68fdcfeeb3ff89d69ff297b480672e65815e7777f8da537af0731abb3b6ef03aff710b56f8bfd198ff1b8c55072937f70c2df7ff48c8e137da3ff762');
INSERT INTO public.case_lists VALUES ('5956aa6c3e6ca070e14cafa7227bf5668072c82fa75917842465fdd2079144eb', '\x789ca598dd6ee23010855fa5ea55228d917f88692af12408ada225a0a8c1a9e2acc4e3af5d68a029a59e930b9010fe7cced833e3c49be7b63bfcf1dd7e3856a7d77ddb5583b2d969edbafe58b51b4366b5cd17beae7799c99fe9e9b7e14b2ab6549d1abf9618a6304c6398607059ce5809c5185b106774b0c15e6085ec8a2645863469fe124f51c1d8551d4815593288f014e64947367e3e66c1e2fe3e01c74241abedc20f7db3ab7718c5dde74c92c9a3f3f41cfc444290ecaafd643522a7613983c819588ed134af722b58ee05917b81e54a44ae84e55401a526ff4419052d24687141285f149e3006aa768397bb81eaddcc2878ace2f192b790a09d21b8840497b820548776461d6aac2e345e184a43bd3462b824d44f23061fbe05b49511c325a1a61a315c124a9f88c17b29357658450e10950ba9f28d2d6dc9cba1335748c9685a1b23256966b28e42727c9a62bc825cb804e09f6bf681c9849564659efce23ae596690fa6532cbcc295ecf03215c353e9662758a2d709855915a057819915a0db715fce7cf80252e186e5a6c30dca74fede566e0863ce0b40469260acf67d3ad1fd7d98e9bf09531ceade67ac2cf94a25fafd0a317dfeed9c1f32465a8c40a2bb713cd35875ecdc216490352bbb885b4021bcf38f74b30f27490ce0e11cd06a0b761c538eb5f602757b7be94943b7fef8c7f0ae9fae97467dd5f8da33d8c4a36e742919a32572ff079dd91014834987fc7bdfb8b7f6dab244e3f6e9c9f5039e98633fd0f3dabdab1ca76ddea7b1767f81e7f90f4b30c3ff85c6fc5f60ac31b1f2e696e135a40719b2fd0f1895ff14');
INSERT INTO public.case_lists VALUES ('607a19e3f830fdd17a01a2e0bf2688615f4160c2b8280fa1b9853b7d99c95065', '\x789cad98eb6ac24010855fa5f86b03b3612f6635059f44a4847a21342692a4e0e377b7d6a8a9b5ec1c7f28087e67ced99dcc26594eaa66f7d635db7e5f1c5fb75553f4da89e3a26eda7d512d2dd9d92a49776db116c724ed369bb5b0c9845efec3a694ada83896dd4261b8c67083e192c18b84b1629ac164c4a1bc3df6c66864570d69b264c8f0b7662c2119dd61bc820e1a64112363119e95a0113edf6ad8bafc16e258ca68b64abbbe2dd79b354673fb4428b2494814dfdb67d42f027b7a9c350c52dec0e52d52dec2e51943ff527e06979f23e5e770f91c299fc3e57506b53effe41c0c38c880c30d40fda7f106b4d0f4b1f8f8b1d0fcb14f1840d804c24790830cb82718984206a6b801680eb827cc01835d8706bf10b581ce8280e316a0f320e0f0cd4806b542c0710bd0a11070dc02d48e01877b4119ec700e3c6042a54a274b97bb9cd793273e538a315c97562932cc8b6128ac86bb53c623e40f1f017ed6e5d6b3423a454e25d12f34c6fc34eec1608cfb47f69c1d5fe8105fc78718e19119463416418219241642822986fd3ce9f82fa0a5ae34b86d7525c14c74a88abaf7ff392d10594592b13bf7552253dd1761e62abdd46ed37682d56db774648e5b98e9ffbda9bb5e30da6b00235d0f1cd370b16fea9def4867672e0d5b473efee9477c88876291c11e6a41bb23d9f9c63c6baf249a62787b1879a80e2fca158352a851360ec1216c3cdc1ddab2fea82e434d96f5f6cf76597d019fb4fe91');
INSERT INTO public.case_lists VALUES ('79febf1f447371fbf28a10e462bb804653ecf67b3f466506990ab66ea3815ff8', '\x789cad58d18eda3010fc95ea9e1cd58ed65eec40a5fb1284aaa804143524a72495f8fcdabd5eee2e0555dee1015e606667ecd9b593fd53379cbf4fc369bed4d76fa76ea86776eafadc0fe3a5eef6acb93a14e579ac8fea5a9453d31c15174ffacbff601bed0fbabeb6d33361708bc11d063702bc2a042b660518af25a8284fbc3116d955a7ad66edb4936fcd9ac208d2e122834d1c9a11216b129994c4913e7fd8b075f9974822c9ebea504ef3d81e9b238696e64491e62239cacff61b342e82787abc7138a4bc83cb33529ee1f282a1ff5ebe82cb6f91f25bb8fc0e29bf83cb5b0f455f7e722e02022420e002a0fc593c800c4d1fc6c70f43f3871f3080b009848fa00009080f10b081046c7001d01c080f98030eeb438737a275d05990e0b804e83c4870f832e2a12824382e013a14121c9700c531c1e12c90c30ee78407445049b6d87b22c170dc339176c2302f8569b95d0a1e01ffe23380bffaf614b1ca04d2818aec17126bfc26ef62bf86c747ee9dd8beb2c9becd37b182677a58a1310b06f46030130674b1ece72b4ffc0222f581431aab0f1442472f5dddcff13faf0ba499b411ecce6d964c57b74984beda48756ec64989d2f6199de9e33358a8ffc7d04fb312c46b0166aa5e705083c7532a73422f6f4d49802254a8180e8193d97c707d19fab332dbd253457e1b82df0576cefae62b57b157a2a1dbbfe587082895193ba012d459772a4afbed2e9da80befb2092d4f2f63dbffecde67ab69fbd35dab87dfce980785');
INSERT INTO public.case_lists VALUES ('d33b202c020cbde1c4a7bb26d0b02e66645407dcef42c63543cff899b8f979c8', '\x789c8b564a54d251504a0211c94ab1001a130343');
INSERT INTO public.case_lists VALUES ('ecfd160805b1b0481fd0793c745be3b45d2054582de1c4df5d9b8fa4d78e7fbc', '\x789c8b562a492d2e518a05000c4802bd');
INSERT INTO public.cells VALUES (1, 'default', 'farm', 'log_softmax', '', 'float16', 'paddle', 'eager', 'forward', 'AMD EPYC', 'default', 'cpu');
INSERT INTO public.cells VALUES (2, 'default', 'farm', 'log_softmax', '', 'float16', 'paddle', 'eager', 'gradient', 'AMD EPYC', 'default', 'cpu');
INSERT INTO public.cells VALUES (3, 'default', 'farm', 'log_softmax', '', 'float32', 'paddle', 'eager', 'forward', 'AMD EPYC', 'default', 'cpu');
INSERT INTO public.cells VALUES (4, 'default', 'farm', 'log_softmax', '', 'float32', 'paddle', 'eager', 'gradient', 'AMD EPYC', 'default', 'cpu');
INSERT INTO public.cells VALUES (5, 'default', 'farm', 'add', '', 'float32', 'paddle', 'eager', 'forward', 'Scripted1', 'default', 'scripted');
INSERT INTO public.cells VALUES (6, 'default', 'farm', 'exp', '', 'float32', 'paddle', 'eager', 'forward', 'Scripted1', 'default', 'scripted');
INSERT INTO public.cells VALUES (7, 'default', 'farm', 'rsqrt', '', 'float32', 'paddle', 'eager', 'forward', 'Scripted1', 'default', 'scripted');
INSERT INTO public.cells VALUES (8, 'default', 'farm', 'tanh', '', 'float32', 'paddle', 'eager', 'forward', 'Scripted1', 'default', 'scripted');
INSERT INTO public.cells VALUES (9, 'default', 'farm', 'tanh', '', 'float32', 'paddle', 'static', 'forward', 'Scripted1', 'default', 'scripted');
INSERT INTO public.cells VALUES (10, 'default', 'farm', 'abs', '', 'float32', 'paddle', 'eager', 'forward', 'Scripted1', 'default', 'scripted');
INSERT INTO public.cells VALUES (11, 'suites', 'suite', 'add', 'ut/test_add_op.py::TestFP16::test_a', 'float16', 'paddle', 'static', 'forward', 'Scripted1', 'default', 'scripted');
INSERT INTO public.cells VALUES (12, 'suites', 'suite', 'add', 'ut/test_add_op.py::TestFP32::test_a', 'float32', 'paddle', 'static', 'forward', 'Scripted1', 'default', 'scripted');
INSERT INTO public.cells VALUES (13, 'suites', 'suite', 'rsqrt', 'ut/test_rsqrt_op.py::TestFP16::test_a', 'float16', 'paddle', 'unknown', 'forward', 'Scripted1', 'default', 'scripted');
INSERT INTO public.cells VALUES (14, 'suites', 'import', 'tanh', 'test_tanh_op.TestFP16::test_check_grad', 'float16', 'paddle', 'unknown', 'gradient', 'Ascend910B3', 'default', 'npu');
INSERT INTO public.cells VALUES (15, 'suites', 'import', 'tanh', 'test_tanh_op.TestFP16::test_check_output', 'float16', 'paddle', 'unknown', 'forward', 'Ascend910B3', 'default', 'npu');
INSERT INTO public.cells VALUES (16, 'plugin', 'farm', 'rsqrt', '', 'float32', 'paddle', 'eager', 'forward', 'Scripted1', 'default', 'scripted');
INSERT INTO public.cells VALUES (17, 'default', 'farm', 'exp', '', 'float32', 'paddle', 'eager', 'forward', 'Twin', 'default', 'scripted');
INSERT INTO public.cells VALUES (18, 'default', 'farm', 'add', '', 'float32', 'paddle', 'eager', 'forward', 'Twin', 'default', 'scripted');
INSERT INTO public.cells VALUES (19, 'default', 'farm', 'rsqrt', '', 'float32', 'paddle', 'eager', 'forward', 'Twin', 'default', 'scripted');
INSERT INTO public.cells VALUES (20, 'default', 'farm', 'rsqrt', '', 'float32', 'paddle', 'eager', 'forward', 'Slow', 'default', 'scripted');
INSERT INTO public.devices VALUES ('host1:chip0', 'scripted', 'Scripted1', 'host1', 'c5231ff6d9242c16', true, '[{"environment": "default", "runtime": "paddle", "modes": ["eager", "static"], "versions": {"paddle": "1.0"}, "flags": {}}]', '[["rsqrt", "a_kernel_that_no_op_covers"]]', 'healthy', '', false, NULL, '2026-12-26 10:39:51.55135+00', '2026-12-26 10:49:51.55135+00');
INSERT INTO public.devices VALUES ('host2:chip0', 'scripted', 'Twin', 'host2', 'c5231ff6d9242c16', true, '[{"environment": "default", "runtime": "paddle", "modes": ["eager", "static"], "versions": {"paddle": "1.0"}, "flags": {}}]', '[[]]', 'healthy', '', false, NULL, '2026-12-26 10:39:56.018275+00', '2026-12-26 10:49:56.018275+00');
INSERT INTO public.devices VALUES ('host2:chip1', 'scripted', 'Twin', 'host2', 'c5231ff6d9242c16', true, '[{"environment": "default", "runtime": "paddle", "modes": ["eager", "static"], "versions": {"paddle": "1.0"}, "flags": {}}]', '[[]]', 'healthy', '', false, NULL, '2026-12-26 10:39:56.02398+00', '2026-12-26 10:49:56.02398+00');
INSERT INTO public.devices VALUES ('host2:chip2', 'scripted', 'Twin', 'host2', 'c5231ff6d9242c16', true, '[{"environment": "default", "runtime": "paddle", "modes": ["eager", "static"], "versions": {"paddle": "1.0"}, "flags": {}}]', '[[]]', 'healthy', '', false, '{"runtime": "paddle", "environment": "default", "build": null, "work": {"kind": "cases", "cells": [{"op": "add", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": ["a"]}}', '2026-12-26 10:39:56.028308+00', '2026-12-26 10:49:56.028308+00');
INSERT INTO public.devices VALUES ('host2:chip3', 'scripted', 'Twin', 'host2', 'c5231ff6d9242c16', true, '[{"environment": "default", "runtime": "paddle", "modes": ["eager", "static"], "versions": {"paddle": "1.0"}, "flags": {}}]', '[[]]', 'healthy', '', true, NULL, '2026-12-26 10:39:56.033148+00', '2026-12-26 10:49:56.033148+00');
INSERT INTO public.devices VALUES ('host3:chip0', 'scripted', 'Slow', 'host3', 'c5231ff6d9242c16', true, '[{"environment": "default", "runtime": "paddle", "modes": ["eager", "static"], "versions": {"paddle": "1.0"}, "flags": {}}]', '[[]]', 'healthy', '', false, NULL, '2026-12-26 10:39:56.205466+00', '2026-12-26 10:49:56.205466+00');
INSERT INTO public.devices VALUES ('host4:chip0', 'scripted', 'Tester', 'host4', 'c5231ff6d9242c16', true, '[{"environment": "default", "runtime": "paddle", "modes": ["eager", "static"], "versions": {"paddle": "1.0"}, "flags": {}}]', '[[]]', 'healthy', '', false, NULL, '2026-12-26 10:39:56.298272+00', '2026-12-26 10:49:56.298272+00');
INSERT INTO public.devices VALUES ('host1:chip1', 'scripted', 'Scripted1', 'host1', 'c5231ff6d9242c16', true, '[{"environment": "default", "runtime": "paddle", "modes": ["eager", "static"], "versions": {"paddle": "1.0"}, "flags": {}}]', '[[]]', 'healthy', '', false, NULL, '2026-12-26 10:39:56.381368+00', '2026-12-26 10:49:56.381368+00');
INSERT INTO public.failures VALUES (1, 2, '{"verdict": "fail", "cause": "wrong values", "summary": "out[1] is -64, not -118.189846 (7.1e+06 ULP, 1.19e+06 times the budget); wrong: positions 1 to 2 of 4 elements", "case_id": "log_softmax:float32(x=uniform(-60,60)[4]).seed(3)", "case_class": "ordinary", "case_ids": ["log_softmax:float32(x=uniform(-60,60)[3,37]).seed(3)", "log_softmax:float32(x=uniform(-60,60)[4,2]).seed(3)", "log_softmax:float32(x=uniform(-60,60)[5,19],axis=0).seed(3)", "log_softmax:float32(x=uniform(-1000,1000)[3,37]).seed(3)", "log_softmax:float32(x=uniform(-1000,1000)[4,2]).seed(3)", "log_softmax:float32(x=uniform(-1000,1000)[5,19],axis=0).seed(3)", "log_softmax:float32(x=among(-8.5070586659632215e+37,-1,0,8.5070586659632215e+37)[3,37]).seed(3)", "log_softmax:float32(x=among(-8.5070586659632215e+37,-1,0,8.5070586659632215e+37)[4,2]).seed(3)", "log_softmax:float32(x=among(-8.5070586659632215e+37,-1,0,8.5070586659632215e+37)[5,19],axis=0).seed(3)"], "confirmed": true, "attempts": [{"device": "lab1:cpu0", "how": "in the shard", "verdict": "fail"}, {"device": "lab1:cpu0", "how": "alone", "verdict": "fail"}, {"device": "lab1:cpu0", "how": "alone", "verdict": "fail"}], "depends_on": [], "call": "F.log_softmax(x)", "inputs": [{"name": "x", "dtype": "float32", "shape": [4], "values": "[31.218088, -58.67224, -12.763356, 59.517605]"}], "expected": [{"name": "out", "dtype": "float32", "shape": [4], "values": "[-28.299517, -118.18985, -72.28096, -5.1247895e-13]"}], "got": [{"name": "out", "dtype": "float32", "shape": [4], "values": "[-28.299517, -64.0, -64.0, 0.0]"}]}', NULL, '{"shape": [4], "wrong": 2, "tiles": [[0.0, 1.0, 1.0, 0.0]]}', '', '"""Exits non-zero while this bug is there, and 0 once it is mended."""

# log_softmax:float32(x=uniform(-60,60)[4]).seed(3)
# on cpu (AMD EPYC), paddle 3.3.1, eager mode:
# out[1] is -64, not -118.189846 (7.1e+06 ULP, 1.19e+06 times the budget); wrong: positions 1 to 2 of 4 elements

import numpy as np
import paddle
import paddle.nn.functional as F
from numpy import inf, nan

paddle.disable_signal_handler()  # it prints a C++ stack, but hangs on a corrupt heap
place = paddle.set_device(''cpu'')
paddle.disable_static(place)


def run(call, inputs, host=(), strided=(), wrt=(), upstream=()):
    tensors = {name: paddle.Tensor(value=x, place=place) for name, x in inputs.items() if name not in host}
    ys = call(**{**inputs, **tensors})
    ys = list(ys) if isinstance(ys, (list, tuple)) else [ys]
    for name, tensor in tensors.items():
        inputs[name][...] = tensor.numpy()
    return [y.numpy() for y in ys]


__import__("ctypes").CDLL(None).mallopt(-6, 0x100)  # memory left unwritten reads as NaN


def expect(holds, complaint):
    if not holds:
        raise SystemExit(f"STILL WRONG: {complaint}")


x = np.array([31.218088, -58.67224, -12.763356, 59.517605], "float32")


outputs = run(lambda x: F.log_softmax(x), dict(x=x))
forms = [(output.dtype.name, output.shape) for output in outputs]
right_forms = [(''float32'', (4,))]
expect(forms == right_forms, f"got {forms}, not {right_forms}")

got = outputs[0].ravel().astype("float64")  # out
got = got[np.array([1, 2], "int64")]  # where it was wrong
right = np.array([-118.18984603881887, -72.28096103668264], "float64")
tolerance = np.array([4.5500975375036463e-05, 4.002820980986329e-05], "float64")
close = np.isclose(got, right, rtol=0, atol=tolerance, equal_nan=True)
expect(close.all(), f"got {got[~close].tolist()[:8]}, not {right[~close].tolist()[:8]}")


print("right")
');
INSERT INTO public.failures VALUES (2, 2, '{"verdict": "fail", "cause": "a finite value where infinity is right", "summary": "out[0] is -64, not -inf; wrong: the first of 2 elements, at [0]", "case_id": "log_softmax:float32(x=sprinkled(normal,-inf)[2]).seed(3)", "case_class": "special", "case_ids": ["log_softmax:float32(x=sprinkled(normal,-inf)[3,37]).seed(3)", "log_softmax:float32(x=sprinkled(normal,-inf)[4,2]).seed(3)", "log_softmax:float32(x=sprinkled(normal,-inf)[5,19],axis=0).seed(3)"], "confirmed": true, "attempts": [{"device": "lab1:cpu0", "how": "in the shard", "verdict": "fail"}, {"device": "lab1:cpu0", "how": "alone", "verdict": "fail"}, {"device": "lab1:cpu0", "how": "alone", "verdict": "fail"}], "depends_on": [], "call": "F.log_softmax(x)", "inputs": [{"name": "x", "dtype": "float32", "shape": [2], "values": "[-inf, -0.0014628662]"}], "expected": [{"name": "out", "dtype": "float32", "shape": [2], "values": "[-inf, 0.0]"}], "got": [{"name": "out", "dtype": "float32", "shape": [2], "values": "[-64.0, 0.0]"}]}', NULL, '{"shape": [2], "wrong": 1, "tiles": [[1.0, 0.0]]}', '', '"""Exits non-zero while this bug is there, and 0 once it is mended."""

# log_softmax:float32(x=sprinkled(normal,-inf)[2]).seed(3)
# on cpu (AMD EPYC), paddle 3.3.1, eager mode:
# out[0] is -64, not -inf; wrong: the first of 2 elements, at [0]

import numpy as np
import paddle
import paddle.nn.functional as F
from numpy import inf, nan

paddle.disable_signal_handler()  # it prints a C++ stack, but hangs on a corrupt heap
place = paddle.set_device(''cpu'')
paddle.disable_static(place)


def run(call, inputs, host=(), strided=(), wrt=(), upstream=()):
    tensors = {name: paddle.Tensor(value=x, place=place) for name, x in inputs.items() if name not in host}
    ys = call(**{**inputs, **tensors})
    ys = list(ys) if isinstance(ys, (list, tuple)) else [ys]
    for name, tensor in tensors.items():
        inputs[name][...] = tensor.numpy()
    return [y.numpy() for y in ys]


__import__("ctypes").CDLL(None).mallopt(-6, 0x100)  # memory left unwritten reads as NaN


def expect(holds, complaint):
    if not holds:
        raise SystemExit(f"STILL WRONG: {complaint}")


x = np.array([-inf, -0.0014628662], "float32")


outputs = run(lambda x: F.log_softmax(x), dict(x=x))
forms = [(output.dtype.name, output.shape) for output in outputs]
right_forms = [(''float32'', (2,))]
expect(forms == right_forms, f"got {forms}, not {right_forms}")

got = outputs[0].ravel().astype("float64")  # out
got = got[np.array([0], "int64")]  # where it was wrong
right = np.array([-inf], "float64")
tolerance = np.array([0.0], "float64")
close = np.isclose(got, right, rtol=0, atol=tolerance, equal_nan=True)
expect(close.all(), f"got {got[~close].tolist()[:8]}, not {right[~close].tolist()[:8]}")


print("right")
');
INSERT INTO public.failures VALUES (3, 8, '{"verdict": "fail", "cause": "cause of a", "summary": "a is wrong", "case_id": "a", "case_class": "ordinary", "case_ids": ["a"], "confirmed": true, "attempts": [{"device": "", "how": "alone", "verdict": "fail"}, {"device": "", "how": "alone", "verdict": "fail"}, {"device": "", "how": "alone", "verdict": "fail"}], "depends_on": [], "call": "", "inputs": [], "expected": [], "got": []}', NULL, NULL, '', 'raise SystemExit(''a'')');
INSERT INTO public.failures VALUES (4, 9, '{"verdict": "fail", "cause": "cause of a", "summary": "a is wrong", "case_id": "a", "case_class": "ordinary", "case_ids": ["a"], "confirmed": true, "attempts": [{"device": "", "how": "alone", "verdict": "fail"}, {"device": "", "how": "alone", "verdict": "fail"}, {"device": "", "how": "alone", "verdict": "fail"}], "depends_on": [], "call": "", "inputs": [], "expected": [], "got": []}', NULL, NULL, '', 'raise SystemExit(''a'')');
INSERT INTO public.failures VALUES (5, 11, '{"verdict": "fail", "cause": "cause of a", "summary": "a is wrong", "case_id": "a", "case_class": "ordinary", "case_ids": ["a"], "confirmed": true, "attempts": [{"device": "", "how": "alone", "verdict": "fail"}, {"device": "", "how": "alone", "verdict": "fail"}, {"device": "", "how": "alone", "verdict": "fail"}], "depends_on": [], "call": "", "inputs": [], "expected": [], "got": []}', 'still', NULL, '', 'raise SystemExit(''a'')');
INSERT INTO public.failures VALUES (6, 13, '{"verdict": "fail", "cause": "cause of a", "summary": "a is wrong", "case_id": "a", "case_class": "ordinary", "case_ids": ["a"], "confirmed": true, "attempts": [{"device": "", "how": "alone", "verdict": "fail"}, {"device": "", "how": "alone", "verdict": "fail"}, {"device": "", "how": "alone", "verdict": "fail"}], "depends_on": [], "call": "", "inputs": [], "expected": [], "got": []}', 'new', NULL, '', 'raise SystemExit(''a'')');
INSERT INTO public.failures VALUES (7, 14, '{"verdict": "crash", "cause": "cause of a", "summary": "a is wrong", "case_id": "a", "case_class": "ordinary", "case_ids": ["a"], "confirmed": true, "attempts": [{"device": "", "how": "alone", "verdict": "crash"}, {"device": "", "how": "alone", "verdict": "crash"}, {"device": "", "how": "alone", "verdict": "crash"}], "depends_on": [], "call": "", "inputs": [], "expected": [], "got": []}', 'still', NULL, '', 'raise SystemExit(''a'')');
INSERT INTO public.failures VALUES (8, 14, '{"verdict": "timeout", "cause": "cause of b", "summary": "b is wrong", "case_id": "b", "case_class": "ordinary", "case_ids": ["b"], "confirmed": true, "attempts": [{"device": "", "how": "alone", "verdict": "timeout"}, {"device": "", "how": "alone", "verdict": "timeout"}, {"device": "", "how": "alone", "verdict": "timeout"}], "depends_on": [], "call": "", "inputs": [], "expected": [], "got": []}', 'new', NULL, '', 'raise SystemExit(''b'')');
INSERT INTO public.failures VALUES (9, 15, '{"verdict": "crash", "cause": "cause of a", "summary": "a is wrong", "case_id": "a", "case_class": "ordinary", "case_ids": ["a"], "confirmed": true, "attempts": [{"device": "", "how": "alone", "verdict": "crash"}, {"device": "", "how": "alone", "verdict": "crash"}, {"device": "", "how": "alone", "verdict": "crash"}], "depends_on": [], "call": "", "inputs": [], "expected": [], "got": []}', 'new', NULL, '', 'raise SystemExit(''a'')');
INSERT INTO public.failures VALUES (10, 15, '{"verdict": "timeout", "cause": "cause of b", "summary": "b is wrong", "case_id": "b", "case_class": "ordinary", "case_ids": ["b"], "confirmed": true, "attempts": [{"device": "", "how": "alone", "verdict": "timeout"}, {"device": "", "how": "alone", "verdict": "timeout"}, {"device": "", "how": "alone", "verdict": "timeout"}], "depends_on": [], "call": "", "inputs": [], "expected": [], "got": []}', 'new', NULL, '', 'raise SystemExit(''b'')');
INSERT INTO public.failures VALUES (11, 20, '{"verdict": "fail", "cause": "a message", "summary": "a message", "case_id": "test", "case_class": "ordinary", "case_ids": ["test"], "confirmed": true, "attempts": [], "depends_on": [], "call": "", "inputs": [], "expected": [], "got": []}', NULL, NULL, 'some output', '');
INSERT INTO public.failures VALUES (12, 22, '{"verdict": "fail", "cause": "\u68af\u5ea6\u4e0d\u4e00\u81f4", "summary": "\u68af\u5ea6\u4e0d\u4e00\u81f4: 0.5 != 0.25", "case_id": "test", "case_class": "ordinary", "case_ids": ["test"], "confirmed": false, "attempts": [], "depends_on": [], "call": "", "inputs": [], "expected": [], "got": []}', NULL, NULL, 'test_tanh_op.py:9: AssertionError', '');
INSERT INTO public.failures VALUES (13, 28, '{"verdict": "flaky", "cause": "cause of a", "summary": "a is wrong", "case_id": "a", "case_class": "ordinary", "case_ids": ["a"], "confirmed": false, "attempts": [{"device": "", "how": "alone", "verdict": "fail"}, {"device": "", "how": "alone", "verdict": "fail"}, {"device": "", "how": "alone", "verdict": "fail"}, {"device": "host2:chip1", "how": "repeated", "verdict": "pass"}, {"device": "host2:chip1", "how": "repeated", "verdict": "fail"}, {"device": "host2:chip1", "how": "repeated", "verdict": "pass"}], "depends_on": [], "call": "", "inputs": [], "expected": [], "got": []}', NULL, NULL, '', 'raise SystemExit(''a'')');
INSERT INTO public.failures VALUES (15, 30, '{"verdict": "fail", "cause": "cause of a", "summary": "a is wrong", "case_id": "a", "case_class": "ordinary", "case_ids": ["a"], "confirmed": true, "attempts": [{"device": "", "how": "alone", "verdict": "fail"}, {"device": "", "how": "alone", "verdict": "fail"}, {"device": "", "how": "alone", "verdict": "fail"}], "depends_on": [], "call": "", "inputs": [], "expected": [], "got": []}', NULL, NULL, '', 'raise SystemExit(''a'')');
INSERT INTO public.failures VALUES (16, 32, '{"verdict": "fail", "cause": "cause of a", "summary": "a is wrong", "case_id": "a", "case_class": "ordinary", "case_ids": ["a"], "confirmed": false, "attempts": [{"device": "", "how": "alone", "verdict": "fail"}], "depends_on": [], "call": "", "inputs": [], "expected": [], "got": []}', 'new', NULL, '', 'raise SystemExit(''a'')');
INSERT INTO public.jobs VALUES (1, 'default', 'farm', '{"ops": ["log_softmax"], "runtimes": [], "environments": [], "devices": [], "dtypes": ["float32", "float16"], "modes": ["eager"], "checks": [], "classes": [], "level": "standard", "seed": 3, "priority": 0, "wait": false, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": null, "callback": null, "suite": null, "files": [], "require": [], "project": "default", "branch": "main", "commit": null, "pull_request": null, "baseline": null}', 'main', NULL, NULL, 0, NULL, 0, false, NULL, 'admin', 1, NULL, NULL, 'done', false, 'c5231ff6d9242c16', false, 'failure', '1 failing cell: log_softmax float32 (paddle eager forward) on AMD EPYC', '[]', '{"counts": {"fail": 1, "pass": 2, "unsupported": 1}, "changes": {}, "cases": 427, "blocking": 1, "shards": 1, "shards_done": 1, "progress": 1.0}', '2026-12-26 10:39:50.366261+00', '2026-12-26 10:39:50.453939+00', '2026-12-26 10:39:50.453918+00', '2026-12-26 10:39:51.397141+00', false);
INSERT INTO public.jobs VALUES (2, 'default', 'farm', '{"ops": ["add", "exp", "rsqrt"], "runtimes": [], "environments": [], "devices": [], "dtypes": ["float32"], "modes": ["eager"], "checks": ["forward"], "classes": [], "level": "standard", "seed": 0, "priority": 0, "wait": false, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": null, "callback": null, "suite": null, "files": [], "require": [], "project": "default", "branch": "main", "commit": "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa", "pull_request": null, "baseline": null}', 'main', 'aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa', NULL, 0, NULL, 0, false, NULL, 'admin', 1, NULL, NULL, 'done', false, 'c5231ff6d9242c16', false, 'success', '', '[]', '{"counts": {"pass": 3}, "changes": {}, "cases": 9, "blocking": 0, "shards": 3, "shards_done": 3, "progress": 1.0}', '2026-12-26 10:39:51.559096+00', '2026-12-26 10:39:51.57631+00', '2026-12-26 10:39:51.624044+00', '2026-12-26 10:39:51.639855+00', false);
INSERT INTO public.jobs VALUES (3, 'default', 'farm', '{"ops": ["add", "exp", "rsqrt"], "runtimes": [], "environments": [], "devices": [], "dtypes": ["float32"], "modes": ["eager"], "checks": ["forward"], "classes": [], "level": "standard", "seed": 0, "priority": 0, "wait": false, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": null, "callback": null, "suite": null, "files": [], "require": [], "project": "default", "branch": "main", "commit": "bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb", "pull_request": null, "baseline": null}', 'main', 'bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb', NULL, 0, NULL, 0, false, NULL, 'admin', 1, NULL, NULL, 'done', false, 'c5231ff6d9242c16', false, 'failure', '2 failing cells: add float32 (paddle eager forward) on Scripted1, and 1 more', '[]', '{"counts": {"fail": 2, "pass": 1}, "changes": {}, "cases": 9, "blocking": 2, "shards": 3, "shards_done": 3, "progress": 1.0}', '2026-12-26 10:39:51.657472+00', '2026-12-26 10:39:51.672213+00', '2026-12-26 10:39:51.713445+00', '2026-12-26 10:39:51.732348+00', false);
INSERT INTO public.jobs VALUES (4, 'default', 'farm', '{"ops": ["add", "exp", "rsqrt"], "runtimes": [], "environments": [], "devices": [], "dtypes": ["float32"], "modes": ["eager"], "checks": ["forward"], "classes": [], "level": "standard", "seed": 0, "priority": 0, "wait": false, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": null, "callback": null, "suite": null, "files": [], "require": [{"op": "exp", "dtype": "float32", "variant": "*", "runtime": "*", "mode": "*", "check": "*", "device": "*", "environment": "*", "source": "*", "test": "*"}], "project": "default", "branch": "main", "commit": "cccccccccccccccccccccccccccccccccccccccc", "pull_request": 1, "baseline": "main"}', 'main', 'cccccccccccccccccccccccccccccccccccccccc', 1, 0, NULL, 10, false, NULL, 'admin', 1, NULL, NULL, 'done', false, 'c5231ff6d9242c16', false, 'failure', '1 new failure: rsqrt float32 (paddle eager forward) on Scripted1', '[]', '{"counts": {"fail": 2, "pass": 1}, "changes": {"new": 1, "still": 1, "fixed": 1}, "cases": 9, "blocking": 1, "shards": 3, "shards_done": 3, "progress": 1.0}', '2026-12-26 10:39:51.760601+00', '2026-12-26 10:39:51.77631+00', '2026-12-26 10:39:51.816781+00', '2026-12-26 10:39:51.843645+00', false);
INSERT INTO public.jobs VALUES (5, 'default', 'farm', '{"ops": ["add", "exp", "rsqrt"], "runtimes": [], "environments": [], "devices": [], "dtypes": ["float32"], "modes": ["eager"], "checks": ["forward"], "classes": [], "level": "standard", "seed": 0, "priority": 0, "wait": false, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": null, "callback": null, "suite": null, "files": [], "require": [{"op": "exp", "dtype": "float32", "variant": "*", "runtime": "*", "mode": "*", "check": "*", "device": "*", "environment": "*", "source": "*", "test": "*"}], "project": "default", "branch": "main", "commit": "cccccccccccccccccccccccccccccccccccccccc", "pull_request": 1, "baseline": "main"}', 'main', 'cccccccccccccccccccccccccccccccccccccccc', 1, 0, NULL, 10, false, 4, 'admin', 1, NULL, NULL, 'done', false, 'c5231ff6d9242c16', false, 'failure', '2 new failures: add float32 (paddle eager forward) on Scripted1, and 1 more', '[]', '{"counts": {"crash": 2}, "changes": {"new": 2}, "cases": 6, "blocking": 2, "shards": 2, "shards_done": 2, "progress": 1.0}', '2026-12-26 10:39:51.865192+00', '2026-12-26 10:39:51.880449+00', '2026-12-26 10:39:51.899628+00', '2026-12-26 10:39:51.92514+00', false);
INSERT INTO public.jobs VALUES (6, 'default', 'farm', '{"ops": ["tanh"], "runtimes": [], "environments": [], "devices": [], "dtypes": ["float32"], "modes": [], "checks": ["forward"], "classes": [], "level": "standard", "seed": 0, "priority": 0, "wait": false, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": null, "callback": null, "suite": null, "files": [], "require": [], "project": "default", "branch": null, "commit": null, "pull_request": null, "baseline": null}', NULL, NULL, NULL, 0, NULL, 0, false, NULL, 'admin', 1, NULL, NULL, 'done', false, 'c5231ff6d9242c16', false, 'success', '', '[]', '{"counts": {"pass": 1, "unsupported": 1}, "changes": {}, "cases": 6, "blocking": 0, "shards": 1, "shards_done": 1, "progress": 1.0}', '2026-12-26 10:39:51.939481+00', '2026-12-26 10:39:51.954349+00', '2026-12-26 10:39:51.954294+00', '2026-12-26 10:39:51.972143+00', false);
INSERT INTO public.jobs VALUES (7, 'default', 'farm', '{"ops": ["abs", "cos"], "runtimes": [], "environments": [], "devices": [], "dtypes": ["float32"], "modes": ["eager"], "checks": ["forward"], "classes": [], "level": "standard", "seed": 0, "priority": 0, "wait": false, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": null, "callback": null, "suite": null, "files": [], "require": [], "project": "default", "branch": null, "commit": null, "pull_request": null, "baseline": null}', NULL, NULL, NULL, 0, NULL, 0, false, NULL, 'submitter', 4, 'run-5', NULL, 'cancelled', false, 'c5231ff6d9242c16', false, NULL, 'cancelled by admin', '[]', '{"counts": {"pass": 1}, "changes": {}, "cases": 3, "blocking": 0, "shards": 2, "shards_done": 2, "progress": 1.0}', '2026-12-26 10:39:51.991075+00', '2026-12-26 10:39:52.00733+00', '2026-12-26 10:39:52.007309+00', '2026-12-26 10:39:52.03073+00', false);
INSERT INTO public.jobs VALUES (8, 'suites', 'suite', '{"ops": [], "runtimes": [], "environments": [], "devices": [], "dtypes": [], "modes": [], "checks": [], "classes": [], "level": "standard", "seed": 0, "priority": 0, "wait": false, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": null, "callback": null, "suite": "ut", "files": [], "require": [], "project": "suites", "branch": "main", "commit": "abc1234", "pull_request": null, "baseline": null}', 'main', 'abc1234', NULL, 0, NULL, 0, false, NULL, 'admin', 1, NULL, NULL, 'done', false, 'c5231ff6d9242c16', false, 'success', '', '[]', '{"counts": {"fail": 1, "pass": 1, "unsupported": 1}, "changes": {}, "cases": 3, "blocking": 0, "shards": 3, "shards_done": 3, "progress": 1.0}', '2026-12-26 10:39:52.065091+00', '2026-12-26 10:39:52.084738+00', '2026-12-26 10:39:52.138982+00', '2026-12-26 10:39:52.170157+00', false);
INSERT INTO public.jobs VALUES (9, 'suites', 'import', '{"ops": [], "runtimes": ["paddle"], "environments": [], "devices": ["Ascend910B3"], "dtypes": [], "modes": [], "checks": [], "classes": [], "level": "standard", "seed": 0, "priority": 0, "wait": false, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": null, "callback": null, "suite": null, "files": [], "require": [], "project": "suites", "branch": "main", "commit": null, "pull_request": null, "baseline": null}', 'main', NULL, NULL, 0, NULL, 0, false, NULL, 'admin', 1, NULL, 'b313f2606ab11b75a858866f1cc3e6cbe09d9da7536d5f5b277b99993e55155e', 'done', false, NULL, false, 'failure', '1 failing test', '[]', '{"counts": {"fail": 1, "pass": 1}, "changes": {}, "cases": 2, "blocking": 1, "shards": 0, "shards_done": 0, "progress": 0.0}', '2026-12-26 10:39:52.196933+00', NULL, NULL, '2026-12-26 10:39:52.209053+00', false);
INSERT INTO public.jobs VALUES (10, 'default', 'farm', '{"ops": ["rsqrt"], "runtimes": [], "environments": [], "devices": [], "dtypes": ["float32"], "modes": ["eager"], "checks": ["forward"], "classes": [], "level": "standard", "seed": 0, "priority": 0, "wait": false, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": {"requirements": [], "wheels": [{"name": "a-1-py3-none-any.whl", "sha256": "4345443f7b6f6331609f4c4dcda97ed47cbf398502aedadb7ffb70552d14fd77"}], "commit": null, "indexes": [], "on_base": true}, "callback": null, "suite": null, "files": [], "require": [], "project": "default", "branch": null, "commit": null, "pull_request": null, "baseline": null}', NULL, NULL, NULL, 0, 1, 0, false, NULL, 'admin', 1, NULL, NULL, 'done', false, 'c5231ff6d9242c16', false, 'success', '', '[]', '{"counts": {"pass": 1}, "changes": {}, "cases": 3, "blocking": 0, "shards": 1, "shards_done": 1, "progress": 1.0}', '2026-12-26 10:39:52.22848+00', '2026-12-26 10:39:52.277922+00', '2026-12-26 10:39:52.277904+00', '2026-12-26 10:39:52.293666+00', false);
INSERT INTO public.jobs VALUES (11, 'default', 'farm', '{"ops": ["rsqrt"], "runtimes": [], "environments": [], "devices": [], "dtypes": ["float32"], "modes": ["eager"], "checks": ["forward"], "classes": [], "level": "standard", "seed": 0, "priority": 0, "wait": false, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": {"requirements": ["paddlepaddle==0.1"], "wheels": [], "commit": null, "indexes": [], "on_base": true}, "callback": null, "suite": null, "files": [], "require": [], "project": "default", "branch": null, "commit": null, "pull_request": null, "baseline": null}', NULL, NULL, NULL, 0, 2, 0, false, NULL, 'admin', 1, NULL, NULL, 'done', false, 'c5231ff6d9242c16', false, 'failure', 'the build failed:
no matching distribution', '[]', '{"counts": {}, "changes": {}, "cases": 0, "blocking": 0, "shards": 1, "shards_done": 1, "progress": 1.0}', '2026-12-26 10:39:52.307153+00', NULL, NULL, '2026-12-26 10:39:52.333059+00', false);
INSERT INTO public.jobs VALUES (12, 'default', 'farm', '{"ops": ["rsqrt"], "runtimes": [], "environments": [], "devices": [], "dtypes": ["float32"], "modes": ["eager"], "checks": ["forward"], "classes": [], "level": "standard", "seed": 0, "priority": 0, "wait": false, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": null, "callback": "http://receiver.invalid/done", "suite": null, "files": [], "require": [], "project": "default", "branch": null, "commit": null, "pull_request": null, "baseline": null}', NULL, NULL, NULL, 0, NULL, 0, false, NULL, 'admin', 1, NULL, NULL, 'done', false, 'c5231ff6d9242c16', false, 'success', '', '[]', '{"counts": {"pass": 1}, "changes": {}, "cases": 3, "blocking": 0, "shards": 1, "shards_done": 1, "progress": 1.0}', '2026-12-26 10:39:52.353303+00', '2026-12-26 10:39:52.371293+00', '2026-12-26 10:39:52.371243+00', '2026-12-26 10:39:52.384627+00', false);
INSERT INTO public.jobs VALUES (13, 'plugin', 'farm', '{"ops": ["rsqrt"], "runtimes": [], "environments": [], "devices": [], "dtypes": ["float32"], "modes": ["eager"], "checks": ["forward"], "classes": [], "level": "standard", "seed": 0, "priority": 0, "wait": false, "fail_on": [], "build": {"requirements": [], "wheels": [], "commit": "356a192b7913b04c54574d18c28d46e6395428ab", "indexes": [], "on_base": true}, "callback": null, "suite": null, "files": [], "require": [], "project": "plugin", "branch": null, "commit": "356a192b7913b04c54574d18c28d46e6395428ab", "pull_request": null, "baseline": null}', NULL, '356a192b7913b04c54574d18c28d46e6395428ab', NULL, 0, 3, 0, true, NULL, 'webhook', NULL, NULL, NULL, 'done', false, 'c5231ff6d9242c16', false, 'success', '', '["the baseline for commit da4b9237bacccdf19c0760cab7aec4a8359010b0; it joins no branch''s history"]', '{"counts": {"pass": 1}, "changes": {}, "cases": 3, "blocking": 0, "shards": 1, "shards_done": 1, "progress": 1.0}', '2026-12-26 10:39:53.691611+00', '2026-12-26 10:39:53.770592+00', '2026-12-26 10:39:53.770577+00', '2026-12-26 10:39:53.782622+00', false);
INSERT INTO public.jobs VALUES (14, 'plugin', 'farm', '{"ops": ["rsqrt"], "runtimes": [], "environments": [], "devices": [], "dtypes": ["float32"], "modes": ["eager"], "checks": ["forward"], "classes": [], "level": "standard", "seed": 0, "priority": 0, "wait": false, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": {"requirements": [], "wheels": [], "commit": "da4b9237bacccdf19c0760cab7aec4a8359010b0", "indexes": [], "on_base": true}, "callback": null, "suite": null, "files": [], "require": [], "project": "plugin", "branch": "main", "commit": "da4b9237bacccdf19c0760cab7aec4a8359010b0", "pull_request": 7, "baseline": 13}', 'main', 'da4b9237bacccdf19c0760cab7aec4a8359010b0', 7, 0, 4, 0, false, NULL, 'webhook', NULL, NULL, NULL, 'done', false, 'c5231ff6d9242c16', false, 'success', 'no new failure', '["runs the ops of kernels/rsqrt_kernel.cc"]', '{"counts": {"pass": 1}, "changes": {}, "cases": 3, "blocking": 0, "shards": 1, "shards_done": 1, "progress": 1.0}', '2026-12-26 10:39:53.695827+00', '2026-12-26 10:39:53.791972+00', '2026-12-26 10:39:53.791957+00', '2026-12-26 10:39:53.805567+00', false);
INSERT INTO public.jobs VALUES (15, 'plugin', 'farm', '{"ops": ["rsqrt"], "runtimes": [], "environments": [], "devices": [], "dtypes": ["float32"], "modes": ["eager"], "checks": ["forward"], "classes": [], "level": "standard", "seed": 0, "priority": 0, "wait": false, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": {"requirements": [], "wheels": [], "commit": "1b6453892473a467d07372d45eb05abc2031647a", "indexes": [], "on_base": true}, "callback": null, "suite": null, "files": [], "require": [], "project": "plugin", "branch": "main", "commit": "1b6453892473a467d07372d45eb05abc2031647a", "pull_request": 8, "baseline": 13}', 'main', '1b6453892473a467d07372d45eb05abc2031647a', 8, 0, 5, 0, false, NULL, 'webhook', NULL, NULL, NULL, 'queued', true, NULL, false, NULL, '', '["runs the ops of kernels/rsqrt_kernel.cc"]', '{"counts": {}, "changes": {}, "cases": 0, "blocking": 0, "shards": 0, "shards_done": 0, "progress": 0.0}', '2026-12-26 10:39:55.797221+00', NULL, NULL, NULL, false);
INSERT INTO public.jobs VALUES (16, 'default', 'farm', '{"ops": ["exp"], "runtimes": [], "environments": [], "devices": ["Twin"], "dtypes": ["float32"], "modes": ["eager"], "checks": ["forward"], "classes": [], "level": "standard", "seed": 0, "priority": 0, "wait": false, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": null, "callback": null, "suite": null, "files": [], "require": [], "project": "default", "branch": "main", "commit": null, "pull_request": null, "baseline": null}', 'main', NULL, NULL, 0, NULL, 0, false, NULL, 'admin', 1, NULL, NULL, 'done', false, 'c5231ff6d9242c16', false, 'success', '', '[]', '{"counts": {"flaky": 1}, "changes": {}, "cases": 3, "blocking": 0, "shards": 2, "shards_done": 2, "progress": 1.0}', '2026-12-26 10:39:56.045007+00', '2026-12-26 10:39:56.057243+00', '2026-12-26 10:39:56.085706+00', '2026-12-26 10:39:56.102109+00', false);
INSERT INTO public.jobs VALUES (17, 'default', 'farm', '{"ops": ["add"], "runtimes": [], "environments": [], "devices": ["Twin"], "dtypes": ["float32"], "modes": ["eager"], "checks": ["forward"], "classes": [], "level": "standard", "seed": 0, "priority": 0, "wait": false, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": null, "callback": null, "suite": null, "files": [], "require": [], "project": "default", "branch": "main", "commit": null, "pull_request": null, "baseline": null}', 'main', NULL, NULL, 0, NULL, 0, false, NULL, 'admin', 1, NULL, NULL, 'done', false, 'c5231ff6d9242c16', false, 'success', '', '["host2:chip2 was quarantined: it fails cases that host2:chip1 passes", "known failure 1 (op=add) passes now"]', '{"counts": {"pass": 1}, "changes": {}, "cases": 3, "blocking": 0, "shards": 2, "shards_done": 2, "progress": 1.0}', '2026-12-26 10:39:56.108516+00', '2026-12-26 10:39:56.119374+00', '2026-12-26 10:39:56.147413+00', '2026-12-26 10:39:56.164087+00', false);
INSERT INTO public.jobs VALUES (18, 'default', 'farm', '{"ops": ["rsqrt"], "runtimes": [], "environments": [], "devices": ["Twin"], "dtypes": ["float32"], "modes": ["eager"], "checks": ["forward"], "classes": [], "level": "standard", "seed": 0, "priority": 0, "wait": false, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": null, "callback": null, "suite": null, "files": [], "require": [], "project": "default", "branch": "main", "commit": null, "pull_request": null, "baseline": null}', 'main', NULL, NULL, 0, NULL, 0, false, NULL, 'admin', 1, NULL, NULL, 'running', false, 'c5231ff6d9242c16', false, NULL, '', '[]', '{"counts": {"fail": 1}, "changes": {}, "cases": 3, "blocking": 0, "shards": 2, "shards_done": 1, "progress": 0.975609756097561}', '2026-12-26 10:39:56.170677+00', '2026-12-26 10:39:56.181729+00', '2026-12-26 10:39:56.181715+00', NULL, false);
INSERT INTO public.jobs VALUES (19, 'default', 'farm', '{"ops": ["rsqrt"], "runtimes": [], "environments": [], "devices": ["Slow"], "dtypes": ["float32"], "modes": ["eager"], "checks": ["forward"], "classes": [], "level": "standard", "seed": 0, "priority": 0, "wait": false, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": null, "callback": null, "suite": null, "files": [], "require": [], "project": "default", "branch": "main", "commit": null, "pull_request": null, "baseline": null}', 'main', NULL, NULL, 0, NULL, 0, false, NULL, 'admin', 1, NULL, NULL, 'done', false, 'c5231ff6d9242c16', false, 'success', '', '[]', '{"counts": {"pass": 1}, "changes": {}, "cases": 3, "blocking": 0, "shards": 1, "shards_done": 1, "progress": 1.0}', '2026-12-26 10:39:56.211822+00', '2026-12-26 10:39:56.229329+00', '2026-12-26 10:39:56.229306+00', '2026-12-26 10:39:56.243783+00', false);
INSERT INTO public.jobs VALUES (20, 'default', 'farm', '{"ops": ["rsqrt"], "runtimes": [], "environments": [], "devices": ["Slow"], "dtypes": ["float32"], "modes": ["eager"], "checks": ["forward"], "classes": [], "level": "standard", "seed": 0, "priority": 0, "wait": false, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": null, "callback": null, "suite": null, "files": [], "require": [], "project": "default", "branch": "main", "commit": null, "pull_request": 2, "baseline": "main"}', 'main', NULL, 2, 0, NULL, 31, false, NULL, 'admin', 1, NULL, NULL, 'running', false, 'c5231ff6d9242c16', true, NULL, '', '[]', '{"counts": {"fail": 1}, "changes": {"new": 1}, "cases": 3, "blocking": 0, "shards": 2, "shards_done": 1, "progress": 0.975609756097561}', '2026-12-26 10:39:56.260908+00', '2026-12-26 10:39:56.273222+00', '2026-12-26 10:39:56.273205+00', NULL, false);
INSERT INTO public.jobs VALUES (21, 'suites', 'suite', '{"ops": [], "runtimes": [], "environments": [], "devices": ["Tester"], "dtypes": [], "modes": [], "checks": [], "classes": [], "level": "standard", "seed": 0, "priority": 0, "wait": false, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": null, "callback": null, "suite": "ut", "files": [], "require": [], "project": "suites", "branch": null, "commit": "abc1234", "pull_request": null, "baseline": null}', NULL, 'abc1234', NULL, 0, NULL, 0, false, NULL, 'admin', 1, NULL, NULL, 'running', false, 'c5231ff6d9242c16', false, NULL, '', '[]', '{"counts": {}, "changes": {}, "cases": 0, "blocking": 0, "shards": 3, "shards_done": 1, "progress": 0.0003332222592469177}', '2026-12-26 10:39:56.305665+00', '2026-12-26 10:39:56.319358+00', '2026-12-26 10:39:56.319339+00', NULL, false);
INSERT INTO public.jobs VALUES (22, 'suites', 'suite', '{"ops": [], "runtimes": [], "environments": [], "devices": ["Tester"], "dtypes": [], "modes": [], "checks": [], "classes": [], "level": "standard", "seed": 0, "priority": 0, "wait": false, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": null, "callback": null, "suite": "ut", "files": [], "require": [], "project": "suites", "branch": null, "commit": "abc1234", "pull_request": null, "baseline": null}', NULL, 'abc1234', NULL, 0, NULL, 0, false, NULL, 'admin', 1, NULL, NULL, 'queued', false, 'c5231ff6d9242c16', false, NULL, '', '[]', '{"counts": {}, "changes": {}, "cases": 0, "blocking": 0, "shards": 1, "shards_done": 0, "progress": 0.0}', '2026-12-26 10:39:56.337024+00', NULL, NULL, NULL, false);
INSERT INTO public.jobs VALUES (23, 'default', 'farm', '{"ops": ["abs"], "runtimes": [], "environments": [], "devices": ["Scripted1"], "dtypes": ["float32"], "modes": ["eager"], "checks": ["forward"], "classes": [], "level": "standard", "seed": 0, "priority": 0, "wait": false, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": null, "callback": null, "suite": null, "files": [], "require": [], "project": "default", "branch": null, "commit": null, "pull_request": null, "baseline": null}', NULL, NULL, NULL, 0, NULL, 0, false, NULL, 'admin', 1, NULL, NULL, 'running', false, 'c5231ff6d9242c16', false, NULL, '', '[]', '{"counts": {}, "changes": {}, "cases": 0, "blocking": 0, "shards": 1, "shards_done": 0, "progress": 0.0}', '2026-12-26 10:39:56.3506+00', '2026-12-26 10:39:56.36378+00', '2026-12-26 10:39:56.363763+00', NULL, false);
INSERT INTO public.jobs VALUES (24, 'default', 'farm', '{"ops": ["abs"], "runtimes": [], "environments": [], "devices": ["Scripted1"], "dtypes": ["float32"], "modes": ["eager"], "checks": ["forward"], "classes": [], "level": "standard", "seed": 0, "priority": 0, "wait": false, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": null, "callback": null, "suite": null, "files": [], "require": [], "project": "default", "branch": null, "commit": null, "pull_request": null, "baseline": 23}', NULL, NULL, NULL, 0, NULL, 0, false, NULL, 'admin', 1, NULL, NULL, 'running', false, 'c5231ff6d9242c16', false, NULL, '', '[]', '{"counts": {"pass": 1}, "changes": {}, "cases": 3, "blocking": 0, "shards": 1, "shards_done": 1, "progress": 1.0}', '2026-12-26 10:39:56.371471+00', '2026-12-26 10:39:56.389146+00', '2026-12-26 10:39:56.389131+00', NULL, false);
INSERT INTO public.jobs VALUES (25, 'default', 'farm', '{"ops": ["cos"], "runtimes": [], "environments": [], "devices": ["Scripted1"], "dtypes": ["float32"], "modes": ["eager"], "checks": ["forward"], "classes": [], "level": "standard", "seed": 0, "priority": 5, "wait": false, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": null, "callback": null, "suite": null, "files": [], "require": [], "project": "default", "branch": null, "commit": null, "pull_request": null, "baseline": null}', NULL, NULL, NULL, 5, NULL, 0, false, NULL, 'admin', 1, NULL, NULL, 'queued', false, 'c5231ff6d9242c16', false, NULL, '', '[]', '{"counts": {}, "changes": {}, "cases": 0, "blocking": 0, "shards": 1, "shards_done": 0, "progress": 0.0}', '2026-12-26 10:39:56.414154+00', NULL, NULL, NULL, false);
INSERT INTO public.jobs VALUES (26, 'default', 'farm', '{"ops": ["rsqrt"], "runtimes": [], "environments": [], "devices": ["Awaited"], "dtypes": ["float32"], "modes": ["eager"], "checks": ["forward"], "classes": [], "level": "standard", "seed": 0, "priority": 0, "wait": true, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": null, "callback": null, "suite": null, "files": [], "require": [], "project": "default", "branch": null, "commit": null, "pull_request": null, "baseline": null}', NULL, NULL, NULL, 0, NULL, 0, false, NULL, 'admin', 1, NULL, NULL, 'queued', false, NULL, false, NULL, 'waiting for a device: no device for this job has ''Awaited''; there is Scripted1, Slow, Tester, Twin, host1:chip0, host1:chip1, host2:chip0, host2:chip1, host2:chip2, host2:chip3, host3:chip0, host4:chip0, scripted', '[]', '{"counts": {}, "changes": {}, "cases": 0, "blocking": 0, "shards": 0, "shards_done": 0, "progress": 0.0}', '2026-12-26 10:39:56.425803+00', NULL, NULL, NULL, false);
INSERT INTO public.jobs VALUES (27, 'default', 'farm', '{"ops": ["sin"], "runtimes": [], "environments": [], "devices": ["Scripted1"], "dtypes": ["float32"], "modes": ["eager"], "checks": ["forward"], "classes": [], "level": "standard", "seed": 0, "priority": 0, "wait": false, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": {"requirements": ["paddlepaddle==3.0.0"], "wheels": [], "commit": null, "indexes": [], "on_base": true}, "callback": null, "suite": null, "files": [], "require": [], "project": "default", "branch": null, "commit": null, "pull_request": null, "baseline": null}', NULL, NULL, NULL, 0, 6, 0, false, NULL, 'admin', 1, NULL, NULL, 'queued', false, 'c5231ff6d9242c16', false, NULL, '', '[]', '{"counts": {}, "changes": {}, "cases": 0, "blocking": 0, "shards": 1, "shards_done": 0, "progress": 0.0}', '2026-12-26 10:39:56.434442+00', NULL, NULL, NULL, false);
INSERT INTO public.known_failures VALUES (1, 'default', '{"op": "add", "dtype": "*", "variant": "*", "runtime": "*", "mode": "*", "check": "*", "device": "*", "environment": "*", "source": "*", "test": "*"}', 'cause of *', '精度不足', 'https://forge.example/issues/1', '2027-03-26', 'submitter', '2026-12-26 10:39:51.752082+00', 17);
INSERT INTO public.known_failures VALUES (2, 'suites', '{"op": "*", "dtype": "*", "variant": "*", "runtime": "*", "mode": "*", "check": "*", "device": "*", "environment": "*", "source": "*", "test": "test_add_op::TestFP32"}', '*', 'hangs', NULL, '2027-03-26', 'admin', '2026-12-26 10:39:52.055045+00', NULL);
INSERT INTO public.known_failures VALUES (3, 'suites', '{"op": "*", "dtype": "*", "variant": "*", "runtime": "*", "mode": "*", "check": "*", "device": "*", "environment": "*", "source": "*", "test": "test_cast_op"}', '*', 'old', NULL, '2027-03-26', 'admin', '2026-12-26 10:39:52.05592+00', NULL);
INSERT INTO public.latest_results VALUES ('main', 1, 1, '2026-12-26 10:39:51.221034+00');
INSERT INTO public.latest_results VALUES ('main', 2, 3, '2026-12-26 10:39:51.221034+00');
INSERT INTO public.latest_results VALUES ('main', 3, 2, '2026-12-26 10:39:51.221034+00');
INSERT INTO public.latest_results VALUES ('main', 4, 4, '2026-12-26 10:39:51.221034+00');
INSERT INTO public.latest_results VALUES ('main', 5, 8, '2026-12-26 10:39:51.679025+00');
INSERT INTO public.latest_results VALUES ('main', 6, 9, '2026-12-26 10:39:51.699711+00');
INSERT INTO public.latest_results VALUES ('main', 7, 10, '2026-12-26 10:39:51.721648+00');
INSERT INTO public.latest_results VALUES ('', 8, 16, '2026-12-26 10:39:51.963013+00');
INSERT INTO public.latest_results VALUES ('', 9, 17, '2026-12-26 10:39:51.963013+00');
INSERT INTO public.latest_results VALUES ('', 10, 33, '2026-12-26 10:39:56.396244+00');
INSERT INTO public.latest_results VALUES ('main', 11, 19, '2026-12-26 10:39:52.119828+00');
INSERT INTO public.latest_results VALUES ('main', 12, 20, '2026-12-26 10:39:52.119828+00');
INSERT INTO public.latest_results VALUES ('main', 13, 21, '2026-12-26 10:39:52.151734+00');
INSERT INTO public.latest_results VALUES ('main', 14, 22, '2025-03-01 00:00:00+00');
INSERT INTO public.latest_results VALUES ('main', 15, 23, '2025-03-01 00:00:00+00');
INSERT INTO public.latest_results VALUES ('', 7, 25, '2026-12-26 10:39:52.378095+00');
INSERT INTO public.latest_results VALUES ('main', 17, 28, '2026-12-26 10:39:56.065105+00');
INSERT INTO public.latest_results VALUES ('main', 18, 29, '2026-12-26 10:39:56.125818+00');
INSERT INTO public.latest_results VALUES ('main', 19, 30, '2026-12-26 10:39:56.18884+00');
INSERT INTO public.latest_results VALUES ('main', 20, 31, '2026-12-26 10:39:56.23696+00');
INSERT INTO public.projects VALUES ('suites', '{"repository": "https://forge.example/lab/kernels.git", "default_branch": "main", "build_command": null, "indexes": [], "require": [], "forge": null, "job": {"ops": ["*"], "runtimes": [], "environments": [], "devices": [], "dtypes": [], "modes": [], "checks": [], "classes": [], "level": "standard", "seed": 0, "priority": 0, "wait": false, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": null, "callback": null}, "nightly": null, "suites": {"ut": {"files": ["ut/test_*.py"], "exclude": [], "harness": "pytest", "command": null, "runtime": "paddle", "mode": "unknown", "time_limit": 1000.0, "triggered": true}}, "naming": [{"test": "test_add_op", "op": null, "dtype": null, "mode": "static", "check": null}]}');
INSERT INTO public.projects VALUES ('plugin', '{"repository": "file:///srv/kernels.git", "default_branch": "main", "build_command": "make", "indexes": [], "require": [{"op": "rsqrt", "dtype": "float32", "variant": "*", "runtime": "*", "mode": "*", "check": "*", "device": "*", "environment": "*", "source": "*", "test": "*"}], "forge": {"kind": "github", "path": "lab/kernels", "api_url": "http://forge.invalid/api", "branches": [], "trusted_authors": ["member"], "rules": [{"paths": ["common/*"], "ops": ["*"]}], "ignore": []}, "job": {"ops": ["rsqrt"], "runtimes": [], "environments": [], "devices": [], "dtypes": ["float32"], "modes": ["eager"], "checks": ["forward"], "classes": [], "level": "standard", "seed": 0, "priority": 0, "wait": false, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": null, "callback": null}, "nightly": {"schedule": "17 2 * * *", "timezone": "Asia/Shanghai", "job": {"ops": ["rsqrt"], "runtimes": [], "environments": [], "devices": [], "dtypes": ["float32"], "modes": ["eager"], "checks": ["forward"], "classes": [], "level": "standard", "seed": 1, "priority": 0, "wait": false, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": null, "callback": null}}, "suites": {}, "naming": []}');
INSERT INTO public.results VALUES (1, 1, 1, 1, 'main', '2026-12-26 10:39:51.221034+00', 'pass', 114, '5956aa6c3e6ca070e14cafa7227bf5668072c82fa75917842465fdd2079144eb', 'uuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuu.uuuuuuuuuuuuuuuuuuu', '[]', 'no_kernel: no kernel `log_softmax` for float16', 0.07705524745084275, '["cast", "log_softmax"]', '[]', 0.022261633999960395, NULL, false, NULL);
INSERT INTO public.results VALUES (2, 1, 3, 1, 'main', '2026-12-26 10:39:51.221034+00', 'fail', 112, '187c6f275fe951d653bedbe565435af90465054f870c3f035f4f084b42166b73', '..................................................................fff......fff................fff...fff', '["ordinary", "edge", "special"]', '', 2796202.555555553, '["log_softmax"]', '[]', 0.18908723100003044, NULL, true, NULL);
INSERT INTO public.results VALUES (3, 1, 2, 1, 'main', '2026-12-26 10:39:51.221034+00', 'unsupported', 101, '607a19e3f830fdd17a01a2e0bf2688615f4160c2b8280fa1b9853b7d99c95065', 'uuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuu', '[]', 'no_kernel: no kernel `log_softmax` for float16', NULL, '[]', '[]', 0.002584403999890128, NULL, false, NULL);
INSERT INTO public.results VALUES (4, 1, 4, 1, 'main', '2026-12-26 10:39:51.221034+00', 'pass', 100, '79febf1f447371fbf28a10e462bb804653ecf67b3f466506990ab66ea3815ff8', '', '[]', '', 0.18321415277947203, '["log_softmax", "log_softmax_grad"]', '[]', 0.20298463199969774, NULL, false, NULL);
INSERT INTO public.results VALUES (5, 2, 5, 2, 'main', '2026-12-26 10:39:51.585096+00', 'pass', 3, 'd33b202c020cbde1c4a7bb26d0b02e66645407dcef42c63543cff899b8f979c8', '', '[]', '', 0.25, '["rsqrt"]', '[]', 0, NULL, false, NULL);
INSERT INTO public.results VALUES (6, 2, 6, 2, 'main', '2026-12-26 10:39:51.609308+00', 'pass', 3, 'd33b202c020cbde1c4a7bb26d0b02e66645407dcef42c63543cff899b8f979c8', '', '[]', '', 0.25, '["rsqrt"]', '[]', 0, NULL, false, NULL);
INSERT INTO public.results VALUES (7, 2, 7, 2, 'main', '2026-12-26 10:39:51.631476+00', 'pass', 3, 'd33b202c020cbde1c4a7bb26d0b02e66645407dcef42c63543cff899b8f979c8', '', '[]', '', 0.25, '["rsqrt"]', '[]', 0, NULL, false, NULL);
INSERT INTO public.results VALUES (8, 3, 5, 2, 'main', '2026-12-26 10:39:51.679025+00', 'fail', 3, 'd33b202c020cbde1c4a7bb26d0b02e66645407dcef42c63543cff899b8f979c8', 'f', '["ordinary"]', '', 0.25, '["rsqrt"]', '[]', 0, NULL, true, NULL);
INSERT INTO public.results VALUES (9, 3, 6, 2, 'main', '2026-12-26 10:39:51.699711+00', 'fail', 3, 'd33b202c020cbde1c4a7bb26d0b02e66645407dcef42c63543cff899b8f979c8', 'f', '["ordinary"]', '', 0.25, '["rsqrt"]', '[]', 0, NULL, true, NULL);
INSERT INTO public.results VALUES (10, 3, 7, 2, 'main', '2026-12-26 10:39:51.721648+00', 'pass', 3, 'd33b202c020cbde1c4a7bb26d0b02e66645407dcef42c63543cff899b8f979c8', '', '[]', '', 0.25, '["rsqrt"]', '[]', 0, NULL, false, NULL);
INSERT INTO public.results VALUES (11, 4, 5, 2, NULL, '2026-12-26 10:39:51.783743+00', 'fail', 3, 'd33b202c020cbde1c4a7bb26d0b02e66645407dcef42c63543cff899b8f979c8', 'f', '["ordinary"]', '', NULL, '[]', '[]', 0, 'still', false, 1);
INSERT INTO public.results VALUES (12, 4, 6, 2, NULL, '2026-12-26 10:39:51.803555+00', 'pass', 3, 'd33b202c020cbde1c4a7bb26d0b02e66645407dcef42c63543cff899b8f979c8', '', '[]', '', NULL, '[]', '[]', 0, 'fixed', false, NULL);
INSERT INTO public.results VALUES (13, 4, 7, 2, NULL, '2026-12-26 10:39:51.823925+00', 'fail', 3, 'd33b202c020cbde1c4a7bb26d0b02e66645407dcef42c63543cff899b8f979c8', 'f', '["ordinary"]', '', NULL, '[]', '[]', 0, 'new', true, NULL);
INSERT INTO public.results VALUES (14, 5, 5, 2, NULL, '2026-12-26 10:39:51.887344+00', 'crash', 3, 'd33b202c020cbde1c4a7bb26d0b02e66645407dcef42c63543cff899b8f979c8', 'ctb', '["ordinary"]', '', NULL, '[]', '[]', 0, 'new', true, 1);
INSERT INTO public.results VALUES (15, 5, 7, 2, NULL, '2026-12-26 10:39:51.909068+00', 'crash', 3, 'd33b202c020cbde1c4a7bb26d0b02e66645407dcef42c63543cff899b8f979c8', 'ctb', '["ordinary"]', '', NULL, '[]', '[]', 0, 'new', true, NULL);
INSERT INTO public.results VALUES (16, 6, 8, 2, '', '2026-12-26 10:39:51.963013+00', 'pass', 3, 'd33b202c020cbde1c4a7bb26d0b02e66645407dcef42c63543cff899b8f979c8', '', '[]', '', NULL, '[]', '[]', 0, NULL, false, NULL);
INSERT INTO public.results VALUES (17, 6, 9, 2, '', '2026-12-26 10:39:51.963013+00', 'unsupported', 3, 'd33b202c020cbde1c4a7bb26d0b02e66645407dcef42c63543cff899b8f979c8', 'uuu', '[]', '', NULL, '[]', '[]', 0, NULL, false, NULL);
INSERT INTO public.results VALUES (18, 7, 10, 2, '', '2026-12-26 10:39:52.014851+00', 'pass', 3, 'd33b202c020cbde1c4a7bb26d0b02e66645407dcef42c63543cff899b8f979c8', '', '[]', '', NULL, '[]', '[]', 0, NULL, false, NULL);
INSERT INTO public.results VALUES (19, 8, 11, 2, 'main', '2026-12-26 10:39:52.119828+00', 'pass', 1, 'ecfd160805b1b0481fd0793c745be3b45d2054582de1c4df5d9b8fa4d78e7fbc', '', '[]', 'a message
some output', NULL, '[]', '[]', 1, NULL, false, NULL);
INSERT INTO public.results VALUES (20, 8, 12, 2, 'main', '2026-12-26 10:39:52.119828+00', 'fail', 1, 'ecfd160805b1b0481fd0793c745be3b45d2054582de1c4df5d9b8fa4d78e7fbc', 'f', '[]', '', NULL, '[]', '[]', 1, NULL, false, 2);
INSERT INTO public.results VALUES (21, 8, 13, 2, 'main', '2026-12-26 10:39:52.151734+00', 'unsupported', 1, 'ecfd160805b1b0481fd0793c745be3b45d2054582de1c4df5d9b8fa4d78e7fbc', 'u', '[]', 'skipped: a message', NULL, '[]', '[]', 1, NULL, false, NULL);
INSERT INTO public.results VALUES (22, 9, 14, 3, 'main', '2025-03-01 00:00:00+00', 'fail', 1, 'ecfd160805b1b0481fd0793c745be3b45d2054582de1c4df5d9b8fa4d78e7fbc', 'f', '[]', '', NULL, '[]', '[]', 1.5, NULL, true, NULL);
INSERT INTO public.results VALUES (23, 9, 15, 3, 'main', '2025-03-01 00:00:00+00', 'pass', 1, 'ecfd160805b1b0481fd0793c745be3b45d2054582de1c4df5d9b8fa4d78e7fbc', '', '[]', '', NULL, '[]', '[]', 0.5, NULL, false, NULL);
INSERT INTO public.results VALUES (24, 10, 7, 2, '', '2026-12-26 10:39:52.286002+00', 'pass', 3, 'd33b202c020cbde1c4a7bb26d0b02e66645407dcef42c63543cff899b8f979c8', '', '[]', '', NULL, '[]', '[]', 0, NULL, false, NULL);
INSERT INTO public.results VALUES (25, 12, 7, 2, '', '2026-12-26 10:39:52.378095+00', 'pass', 3, 'd33b202c020cbde1c4a7bb26d0b02e66645407dcef42c63543cff899b8f979c8', '', '[]', '', NULL, '[]', '[]', 0, NULL, false, NULL);
INSERT INTO public.results VALUES (26, 13, 16, 2, NULL, '2026-12-26 10:39:53.776446+00', 'pass', 3, 'd33b202c020cbde1c4a7bb26d0b02e66645407dcef42c63543cff899b8f979c8', '', '[]', '', NULL, '[]', '[]', 0, NULL, false, NULL);
INSERT INTO public.results VALUES (27, 14, 16, 2, NULL, '2026-12-26 10:39:53.797804+00', 'pass', 3, 'd33b202c020cbde1c4a7bb26d0b02e66645407dcef42c63543cff899b8f979c8', '', '[]', '', NULL, '[]', '[]', 0, NULL, false, NULL);
INSERT INTO public.results VALUES (28, 16, 17, 4, 'main', '2026-12-26 10:39:56.065105+00', 'flaky', 3, 'd33b202c020cbde1c4a7bb26d0b02e66645407dcef42c63543cff899b8f979c8', 'k', '["ordinary"]', '', NULL, '[]', '[]', 0, NULL, false, NULL);
INSERT INTO public.results VALUES (29, 17, 18, 6, 'main', '2026-12-26 10:39:56.125818+00', 'pass', 3, 'd33b202c020cbde1c4a7bb26d0b02e66645407dcef42c63543cff899b8f979c8', '', '[]', '', NULL, '[]', '[]', 0, NULL, false, NULL);
INSERT INTO public.results VALUES (30, 18, 19, 4, 'main', '2026-12-26 10:39:56.18884+00', 'fail', 3, 'd33b202c020cbde1c4a7bb26d0b02e66645407dcef42c63543cff899b8f979c8', 'f', '["ordinary"]', '', NULL, '[]', '[]', 0, NULL, false, NULL);
INSERT INTO public.results VALUES (31, 19, 20, 7, 'main', '2026-12-26 10:39:56.23696+00', 'pass', 3, 'd33b202c020cbde1c4a7bb26d0b02e66645407dcef42c63543cff899b8f979c8', '', '[]', '', NULL, '[]', '[]', 0, NULL, false, NULL);
INSERT INTO public.results VALUES (32, 20, 20, 7, NULL, '2026-12-26 10:39:56.280949+00', 'fail', 3, 'd33b202c020cbde1c4a7bb26d0b02e66645407dcef42c63543cff899b8f979c8', 'f', '["ordinary"]', '', NULL, '[]', '[]', 0, 'new', false, NULL);
INSERT INTO public.results VALUES (33, 24, 10, 8, '', '2026-12-26 10:39:56.396244+00', 'pass', 3, 'd33b202c020cbde1c4a7bb26d0b02e66645407dcef42c63543cff899b8f979c8', '', '[]', '', NULL, '[]', '[]', 0, NULL, false, NULL);
INSERT INTO public.secrets VALUES ('default', 'callback', 'a secret for callbacks', '2026-12-26 10:39:52.345555+00');
INSERT INTO public.secrets VALUES ('plugin', 'webhook', 'the webhook''s own secret', '2026-12-26 10:39:52.710537+00');
INSERT INTO public.secrets VALUES ('plugin', 'forge-token', 'forge-token-for-tests', '2026-12-26 10:39:52.714516+00');
INSERT INTO public.setups VALUES (1, '3a0c9dd87aee9fe15db30149ffece77fae58940e9d8ab9e5776a251c92479010', 'lab1:cpu0', 'lab1/cpu', 'lab1', '{"python": "3.11.7", "numpy": "2.4.6", "paddle": "3.3.1", "paddle_commit": "7688495538f4"}', '{}');
INSERT INTO public.setups VALUES (2, 'c3e41fac09e3cbcc0b2f0edb32ae0fbd466fa58f53516f7768d7b27c1e7d5641', 'host1:chip0', 'host1:chip0', 'host1', '{"paddle": "1.0"}', '{}');
INSERT INTO public.setups VALUES (3, '81de4dfffcbda5cf47ff397d4ddb2bbee5ce63d1689b7106c068fe9d6c06f94c', '', '', '', '{}', '{}');
INSERT INTO public.setups VALUES (4, 'd9470ac97b1d87072fdee9413535a0f52669dfcb69292fca56f044054fe54052', 'host2:chip0', 'host2:chip0', 'host2', '{"paddle": "1.0"}', '{}');
INSERT INTO public.setups VALUES (5, '8f8fa85de336fea8d1a37e3c96b61b6ccd313bc0f6878355608c09f7d32a6965', 'host2:chip2', 'host2:chip2', 'host2', '{"paddle": "1.0"}', '{}');
INSERT INTO public.setups VALUES (6, '882c9e9a0ed1de1b755dfd12780e63fa62b44c3a4d38c9a8211f5dec5ac274bb', 'host2:chip1', 'host2:chip1', 'host2', '{"paddle": "1.0"}', '{}');
INSERT INTO public.setups VALUES (7, '974c6e35440c3ddec3b28903e2f37e251a3a8c4164fe6515cacc0bb13e0b2dbd', 'host3:chip0', 'host3:chip0', 'host3', '{"paddle": "1.0"}', '{}');
INSERT INTO public.setups VALUES (8, 'f39ad7198ca80ff9a9fef9eb7e1ab34e11b3aedfd7c3574aa1f0b0a5a84197bc', 'host1:chip1', 'host1:chip1', 'host1', '{"paddle": "1.0"}', '{}');
INSERT INTO public.shards VALUES (1, 1, 'paddle', 'default', 'cpu', 'AMD EPYC', '[]', '[]', '{"kind": "cases", "cells": [{"op": "log_softmax", "variant": "", "dtype": "float16", "mode": "eager", "check": "forward"}, {"op": "log_softmax", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}, {"op": "log_softmax", "variant": "", "dtype": "float16", "mode": "eager", "check": "gradient"}, {"op": "log_softmax", "variant": "", "dtype": "float32", "mode": "eager", "check": "gradient"}], "level": "standard", "seed": 3, "classes": ["ordinary", "edge", "special"], "repeat": []}', 480, false, 'done', 0, 'lab1:cpu0', 'Dd7nHBNhNsO17NyCaq9JsT2r', '2026-12-26 10:49:50.453925+00', '2026-12-26 10:39:50.378648+00', '2026-12-26 10:39:50.453918+00', '2026-12-26 10:39:51.21996+00');
INSERT INTO public.shards VALUES (2, 2, 'paddle', 'default', 'scripted', 'Scripted1', '[]', '[]', '{"kind": "cases", "cells": [{"op": "add", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": []}', 120, false, 'done', 0, 'host1:chip0', 'LIXy4KeJm73cTHTS0GMoJDTO', '2026-12-26 10:49:51.576297+00', '2026-12-26 10:39:51.56157+00', '2026-12-26 10:39:51.57629+00', '2026-12-26 10:39:51.584108+00');
INSERT INTO public.shards VALUES (3, 2, 'paddle', 'default', 'scripted', 'Scripted1', '[]', '[]', '{"kind": "cases", "cells": [{"op": "exp", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": []}', 120, false, 'done', 0, 'host1:chip0', '1h2aowyBSWo7EjnUYRJ1l2A2', '2026-12-26 10:49:51.601778+00', '2026-12-26 10:39:51.561572+00', '2026-12-26 10:39:51.601772+00', '2026-12-26 10:39:51.608708+00');
INSERT INTO public.shards VALUES (4, 2, 'paddle', 'default', 'scripted', 'Scripted1', '[]', '[]', '{"kind": "cases", "cells": [{"op": "rsqrt", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": []}', 120, false, 'done', 0, 'host1:chip0', '2ayJfJ85zkpnIp0GK40fqqR5', '2026-12-26 10:49:51.62405+00', '2026-12-26 10:39:51.561573+00', '2026-12-26 10:39:51.624044+00', '2026-12-26 10:39:51.630781+00');
INSERT INTO public.shards VALUES (5, 3, 'paddle', 'default', 'scripted', 'Scripted1', '[]', '[]', '{"kind": "cases", "cells": [{"op": "add", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": []}', 120, false, 'done', 0, 'host1:chip0', 'PMcpX2v5E8HvtwMq5ge6XjUp', '2026-12-26 10:49:51.672202+00', '2026-12-26 10:39:51.658957+00', '2026-12-26 10:39:51.672196+00', '2026-12-26 10:39:51.678497+00');
INSERT INTO public.shards VALUES (6, 3, 'paddle', 'default', 'scripted', 'Scripted1', '[]', '[]', '{"kind": "cases", "cells": [{"op": "exp", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": []}', 120, false, 'done', 0, 'host1:chip0', 'eIZJhApGfqsDKarE96kXryun', '2026-12-26 10:49:51.693185+00', '2026-12-26 10:39:51.65896+00', '2026-12-26 10:39:51.69318+00', '2026-12-26 10:39:51.699211+00');
INSERT INTO public.shards VALUES (7, 3, 'paddle', 'default', 'scripted', 'Scripted1', '[]', '[]', '{"kind": "cases", "cells": [{"op": "rsqrt", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": []}', 120, false, 'done', 0, 'host1:chip0', 'jrg4zn9bIPvgefClIWwP4YmH', '2026-12-26 10:49:51.71345+00', '2026-12-26 10:39:51.658961+00', '2026-12-26 10:39:51.713445+00', '2026-12-26 10:39:51.720957+00');
INSERT INTO public.shards VALUES (8, 4, 'paddle', 'default', 'scripted', 'Scripted1', '[]', '[]', '{"kind": "cases", "cells": [{"op": "add", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": []}', 120, false, 'done', 0, 'host1:chip0', 'xyPeJFfOE-01P1wpBL-1xITV', '2026-12-26 10:49:51.776297+00', '2026-12-26 10:39:51.762465+00', '2026-12-26 10:39:51.776291+00', '2026-12-26 10:39:51.783079+00');
INSERT INTO public.shards VALUES (9, 4, 'paddle', 'default', 'scripted', 'Scripted1', '[]', '[]', '{"kind": "cases", "cells": [{"op": "exp", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": []}', 120, false, 'done', 0, 'host1:chip0', 'JHrU074ueTF4uhGEqBXEYEK3', '2026-12-26 10:49:51.79691+00', '2026-12-26 10:39:51.762467+00', '2026-12-26 10:39:51.796904+00', '2026-12-26 10:39:51.803062+00');
INSERT INTO public.shards VALUES (10, 4, 'paddle', 'default', 'scripted', 'Scripted1', '[]', '[]', '{"kind": "cases", "cells": [{"op": "rsqrt", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": []}', 120, false, 'done', 0, 'host1:chip0', '_yYHKqG9XIziPL9FlU5BZzv7', '2026-12-26 10:49:51.816787+00', '2026-12-26 10:39:51.762468+00', '2026-12-26 10:39:51.816781+00', '2026-12-26 10:39:51.823393+00');
INSERT INTO public.shards VALUES (11, 5, 'paddle', 'default', 'scripted', 'Scripted1', '[]', '[]', '{"kind": "cases", "cells": [{"op": "add", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": []}', 120, false, 'done', 0, 'host1:chip0', 'nPpSBo1L95cicxLxETXRdrEC', '2026-12-26 10:49:51.880438+00', '2026-12-26 10:39:51.867919+00', '2026-12-26 10:39:51.880432+00', '2026-12-26 10:39:51.886852+00');
INSERT INTO public.shards VALUES (12, 5, 'paddle', 'default', 'scripted', 'Scripted1', '[]', '[]', '{"kind": "cases", "cells": [{"op": "rsqrt", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": []}', 120, false, 'done', 0, 'host1:chip0', '_IiUhvQAEIDj5nT6O2de8J19', '2026-12-26 10:49:51.899633+00', '2026-12-26 10:39:51.867923+00', '2026-12-26 10:39:51.899628+00', '2026-12-26 10:39:51.908142+00');
INSERT INTO public.shards VALUES (13, 6, 'paddle', 'default', 'scripted', 'Scripted1', '[]', '[]', '{"kind": "cases", "cells": [{"op": "tanh", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}, {"op": "tanh", "variant": "", "dtype": "float32", "mode": "static", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": []}', 150, false, 'done', 0, 'host1:chip0', 'Fzlo1EK3AjUKzLNlE4AyniMz', '2026-12-26 10:49:51.954337+00', '2026-12-26 10:39:51.941372+00', '2026-12-26 10:39:51.954294+00', '2026-12-26 10:39:51.962232+00');
INSERT INTO public.shards VALUES (14, 7, 'paddle', 'default', 'scripted', 'Scripted1', '[]', '[]', '{"kind": "cases", "cells": [{"op": "abs", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": []}', 120, false, 'done', 0, 'host1:chip0', 'vx0Zs1cHR5qaxVp9Lnl6ZXQt', '2026-12-26 10:49:52.007315+00', '2026-12-26 10:39:51.993012+00', '2026-12-26 10:39:52.007309+00', '2026-12-26 10:39:52.013943+00');
INSERT INTO public.shards VALUES (15, 7, 'paddle', 'default', 'scripted', 'Scripted1', '[]', '[]', '{"kind": "cases", "cells": [{"op": "cos", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": []}', 120, false, 'dropped', 0, NULL, NULL, NULL, '2026-12-26 10:39:51.993015+00', NULL, '2026-12-26 10:39:52.030712+00');
INSERT INTO public.shards VALUES (16, 8, 'paddle', 'default', 'scripted', 'Scripted1', '[]', '[]', '{"kind": "listing", "checkout": {"repository": "https://forge.example/lab/kernels.git", "commit": "abc1234"}, "suite": {"files": ["ut/test_*.py"], "exclude": [], "harness": "pytest", "command": null, "runtime": "paddle", "mode": "unknown", "time_limit": 1000.0, "triggered": true}}', 1, false, 'done', 0, 'host1:chip0', 'GjJ-mehR8pb0FxJxMVsSbEUO', '2026-12-26 10:49:52.084726+00', '2026-12-26 10:39:52.067613+00', '2026-12-26 10:39:52.08472+00', '2026-12-26 10:39:52.092095+00');
INSERT INTO public.shards VALUES (17, 8, 'paddle', 'default', 'scripted', 'Scripted1', '[]', '[]', '{"kind": "file", "checkout": {"repository": "https://forge.example/lab/kernels.git", "commit": "abc1234"}, "suite": {"files": ["ut/test_*.py"], "exclude": [], "harness": "pytest", "command": null, "runtime": "paddle", "mode": "unknown", "time_limit": 1000.0, "triggered": true}, "file": "ut/test_add_op.py"}', 2, false, 'done', 0, 'host1:chip0', 'iP1h6SnubVpM3WiI0jeosR5q', '2026-12-26 10:49:52.108218+00', '2026-12-26 10:39:52.096003+00', '2026-12-26 10:39:52.108211+00', '2026-12-26 10:39:52.115924+00');
INSERT INTO public.shards VALUES (18, 8, 'paddle', 'default', 'scripted', 'Scripted1', '[]', '[]', '{"kind": "file", "checkout": {"repository": "https://forge.example/lab/kernels.git", "commit": "abc1234"}, "suite": {"files": ["ut/test_*.py"], "exclude": [], "harness": "pytest", "command": null, "runtime": "paddle", "mode": "unknown", "time_limit": 1000.0, "triggered": true}, "file": "ut/test_rsqrt_op.py"}', 2, false, 'done', 0, 'host1:chip0', 'P2f_mJBrV5_U1EBKWJe8D8Q2', '2026-12-26 10:49:52.138992+00', '2026-12-26 10:39:52.096007+00', '2026-12-26 10:39:52.138982+00', '2026-12-26 10:39:52.148449+00');
INSERT INTO public.shards VALUES (19, 10, 'paddle', 'default', 'scripted', 'Scripted1', '[]', '[]', '{"kind": "cases", "cells": [{"op": "rsqrt", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": []}', 120, false, 'done', 0, 'host1:chip0', 'V8EcVqpA9Be-k9O9sU3MRUj7', '2026-12-26 10:49:52.27791+00', '2026-12-26 10:39:52.230135+00', '2026-12-26 10:39:52.277904+00', '2026-12-26 10:39:52.285422+00');
INSERT INTO public.shards VALUES (20, 11, 'paddle', 'default', 'scripted', 'Scripted1', '[]', '[]', '{"kind": "cases", "cells": [{"op": "rsqrt", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": []}', 120, false, 'dropped', 0, NULL, NULL, NULL, '2026-12-26 10:39:52.308403+00', NULL, '2026-12-26 10:39:52.333041+00');
INSERT INTO public.shards VALUES (21, 12, 'paddle', 'default', 'scripted', 'Scripted1', '[]', '[]', '{"kind": "cases", "cells": [{"op": "rsqrt", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": []}', 120, false, 'done', 0, 'host1:chip0', 'tk94LepDtpOY-Zylfc7WI3CO', '2026-12-26 10:49:52.37125+00', '2026-12-26 10:39:52.356651+00', '2026-12-26 10:39:52.371243+00', '2026-12-26 10:39:52.377594+00');
INSERT INTO public.shards VALUES (22, 13, 'paddle', 'default', 'scripted', 'Scripted1', '[]', '[]', '{"kind": "cases", "cells": [{"op": "rsqrt", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": []}', 120, false, 'done', 0, 'host1:chip0', 'msFAh7gQ__yIXjNOvXywDk8o', '2026-12-26 10:49:53.770582+00', '2026-12-26 10:39:53.693053+00', '2026-12-26 10:39:53.770577+00', '2026-12-26 10:39:53.775943+00');
INSERT INTO public.shards VALUES (23, 14, 'paddle', 'default', 'scripted', 'Scripted1', '[]', '[]', '{"kind": "cases", "cells": [{"op": "rsqrt", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": []}', 120, false, 'done', 0, 'host1:chip0', 'zZVgxxVhEdv2XP4HMW7VPz8G', '2026-12-26 10:49:53.791963+00', '2026-12-26 10:39:53.696755+00', '2026-12-26 10:39:53.791957+00', '2026-12-26 10:39:53.797352+00');
INSERT INTO public.shards VALUES (24, 16, 'paddle', 'default', 'scripted', 'Twin', '[]', '[]', '{"kind": "cases", "cells": [{"op": "exp", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": []}', 120, false, 'done', 0, 'host2:chip0', 'Ir9cHyUofTaCflb6ArE7C0LA', '2026-12-26 10:49:56.057233+00', '2026-12-26 10:39:56.04636+00', '2026-12-26 10:39:56.057227+00', '2026-12-26 10:39:56.064627+00');
INSERT INTO public.shards VALUES (25, 16, 'paddle', 'default', 'scripted', 'Twin', '[]', '["host2:chip0"]', '{"kind": "cases", "cells": [{"op": "exp", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": ["a"]}', 3, true, 'done', 0, 'host2:chip1', 'VKy2iZEP6gIfdDQj9cLLAo69', '2026-12-26 10:49:56.085712+00', '2026-12-26 10:39:56.069992+00', '2026-12-26 10:39:56.085706+00', '2026-12-26 10:39:56.092061+00');
INSERT INTO public.shards VALUES (26, 17, 'paddle', 'default', 'scripted', 'Twin', '[]', '[]', '{"kind": "cases", "cells": [{"op": "add", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": []}', 120, false, 'done', 0, 'host2:chip2', 'rm5Gg_9BiZZpsx4tgAAZvRqt', '2026-12-26 10:49:56.119364+00', '2026-12-26 10:39:56.109691+00', '2026-12-26 10:39:56.119358+00', '2026-12-26 10:39:56.125318+00');
INSERT INTO public.shards VALUES (27, 17, 'paddle', 'default', 'scripted', 'Twin', '[]', '["host2:chip2"]', '{"kind": "cases", "cells": [{"op": "add", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": ["a"]}', 3, true, 'done', 0, 'host2:chip1', 'Rvr6KRSBrQcrgbrAPwTxYJQA', '2026-12-26 10:49:56.147418+00', '2026-12-26 10:39:56.131443+00', '2026-12-26 10:39:56.147413+00', '2026-12-26 10:39:56.153898+00');
INSERT INTO public.shards VALUES (28, 18, 'paddle', 'default', 'scripted', 'Twin', '[]', '[]', '{"kind": "cases", "cells": [{"op": "rsqrt", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": []}', 120, false, 'done', 0, 'host2:chip0', 'wKbdVbbqDipZb4JBLe9fAkUv', '2026-12-26 10:49:56.18172+00', '2026-12-26 10:39:56.171957+00', '2026-12-26 10:39:56.181715+00', '2026-12-26 10:39:56.188314+00');
INSERT INTO public.shards VALUES (29, 18, 'paddle', 'default', 'scripted', 'Twin', '[]', '["host2:chip0"]', '{"kind": "cases", "cells": [{"op": "rsqrt", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": ["a"]}', 3, true, 'waiting', 0, NULL, NULL, NULL, '2026-12-26 10:39:56.192808+00', NULL, NULL);
INSERT INTO public.shards VALUES (30, 19, 'paddle', 'default', 'scripted', 'Slow', '[]', '[]', '{"kind": "cases", "cells": [{"op": "rsqrt", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": []}', 120, false, 'done', 0, 'host3:chip0', 'K-dILTaKWUZOgUFl7ZuwaDfR', '2026-12-26 10:49:56.229316+00', '2026-12-26 10:39:56.213139+00', '2026-12-26 10:39:56.229306+00', '2026-12-26 10:39:56.236408+00');
INSERT INTO public.shards VALUES (31, 20, 'paddle', 'default', 'scripted', 'Slow', '[]', '[]', '{"kind": "cases", "cells": [{"op": "rsqrt", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": []}', 120, false, 'done', 0, 'host3:chip0', 'bVQ_Uq5Egf1C2P1lIRTn8_Yd', '2026-12-26 10:49:56.273211+00', '2026-12-26 10:39:56.262526+00', '2026-12-26 10:39:56.273205+00', '2026-12-26 10:39:56.28035+00');
INSERT INTO public.shards VALUES (32, 20, 'paddle', 'default', 'scripted', 'Slow', '[]', '[]', '{"kind": "cases", "cells": [{"op": "rsqrt", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": ["a"]}', 3, true, 'waiting', 0, NULL, NULL, NULL, '2026-12-26 10:39:56.292139+00', NULL, NULL);
INSERT INTO public.shards VALUES (33, 21, 'paddle', 'default', 'scripted', 'Tester', '[]', '[]', '{"kind": "listing", "checkout": {"repository": "https://forge.example/lab/kernels.git", "commit": "abc1234"}, "suite": {"files": ["ut/test_*.py"], "exclude": [], "harness": "pytest", "command": null, "runtime": "paddle", "mode": "unknown", "time_limit": 1000.0, "triggered": true}}', 1, false, 'done', 0, 'host4:chip0', 'SrJGBwrhJ_67ZS2GjdXd-l-F', '2026-12-26 10:49:56.319345+00', '2026-12-26 10:39:56.307458+00', '2026-12-26 10:39:56.319339+00', '2026-12-26 10:39:56.327503+00');
INSERT INTO public.shards VALUES (34, 21, 'paddle', 'default', 'scripted', 'Tester', '[]', '[]', '{"kind": "file", "checkout": {"repository": "https://forge.example/lab/kernels.git", "commit": "abc1234"}, "suite": {"files": ["ut/test_*.py"], "exclude": [], "harness": "pytest", "command": null, "runtime": "paddle", "mode": "unknown", "time_limit": 1000.0, "triggered": true}, "file": "ut/test_add_op.py"}', 2000, false, 'waiting', 0, NULL, NULL, NULL, '2026-12-26 10:39:56.330065+00', NULL, NULL);
INSERT INTO public.shards VALUES (35, 21, 'paddle', 'default', 'scripted', 'Tester', '[]', '[]', '{"kind": "file", "checkout": {"repository": "https://forge.example/lab/kernels.git", "commit": "abc1234"}, "suite": {"files": ["ut/test_*.py"], "exclude": [], "harness": "pytest", "command": null, "runtime": "paddle", "mode": "unknown", "time_limit": 1000.0, "triggered": true}, "file": "ut/test_rsqrt_op.py"}', 1000, false, 'waiting', 0, NULL, NULL, NULL, '2026-12-26 10:39:56.330068+00', NULL, NULL);
INSERT INTO public.shards VALUES (36, 22, 'paddle', 'default', 'scripted', 'Tester', '[]', '[]', '{"kind": "listing", "checkout": {"repository": "https://forge.example/lab/kernels.git", "commit": "abc1234"}, "suite": {"files": ["ut/test_*.py"], "exclude": [], "harness": "pytest", "command": null, "runtime": "paddle", "mode": "unknown", "time_limit": 1000.0, "triggered": true}}', 1, false, 'waiting', 0, NULL, NULL, NULL, '2026-12-26 10:39:56.338905+00', NULL, NULL);
INSERT INTO public.shards VALUES (37, 23, 'paddle', 'default', 'scripted', 'Scripted1', '[]', '[]', '{"kind": "cases", "cells": [{"op": "abs", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": []}', 120, false, 'leased', 0, 'host1:chip0', 'q5CHOpHeHplYneDATMqt3yXL', '2026-12-26 10:49:56.363768+00', '2026-12-26 10:39:56.352197+00', '2026-12-26 10:39:56.363763+00', NULL);
INSERT INTO public.shards VALUES (38, 24, 'paddle', 'default', 'scripted', 'Scripted1', '[]', '[]', '{"kind": "cases", "cells": [{"op": "abs", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": []}', 120, false, 'done', 0, 'host1:chip1', 'fZ7_luGDTtHD7s307thdkjpe', '2026-12-26 10:49:56.389137+00', '2026-12-26 10:39:56.372961+00', '2026-12-26 10:39:56.389131+00', '2026-12-26 10:39:56.39564+00');
INSERT INTO public.shards VALUES (39, 25, 'paddle', 'default', 'scripted', 'Scripted1', '[]', '[]', '{"kind": "cases", "cells": [{"op": "cos", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": []}', 120, false, 'waiting', 0, NULL, NULL, NULL, '2026-12-26 10:39:56.416008+00', NULL, NULL);
INSERT INTO public.shards VALUES (40, 27, 'paddle', 'default', 'scripted', 'Scripted1', '[]', '[]', '{"kind": "cases", "cells": [{"op": "sin", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": []}', 120, false, 'waiting', 0, NULL, NULL, NULL, '2026-12-26 10:39:56.435735+00', NULL, NULL);
INSERT INTO public.sign_ins VALUES ('02eea77625d2f49d803859422ed6298e6372f93444764917427369727b72967d', 4, '2027-01-09 10:39:56.499477+00');
INSERT INTO public.tokens VALUES (1, 'admin', 'admin', '[]', 'b98c9b93bcac5ddbf030a130b46430d0cac4e591c55b0c65072eebb9c4739985', 'admin', '2026-12-26 10:39:45.079453+00', NULL);
INSERT INTO public.tokens VALUES (2, 'worker', 'worker', '[]', 'dd6697f9a480aeafeceb8872e7a9539c86ff7b3ec16db24e86694362fd217b6a', 'worker', '2026-12-26 10:39:45.087841+00', NULL);
INSERT INTO public.tokens VALUES (3, '离职的同事', 'submitter', '[]', '086e1c9183274c734e1b689875ecc44adf07b84e7764c6d288c14e8028c9e1ed', NULL, '2026-12-26 10:39:45.408784+00', '2026-12-26 10:39:45.436567+00');
INSERT INTO public.tokens VALUES (4, 'submitter', 'submitter', '["builds", "branches"]', 'dc25d760cfa63570b620936c53237e0d7239a0ed05c15478120ab656d8f44694', NULL, '2026-12-26 10:39:45.460491+00', NULL);
INSERT INTO public.tokens VALUES (5, 'admin', 'admin', '[]', '5636d2fb48218892e0b29461d27443a5cb732f7546121796690f7545a8e84249', NULL, '2026-12-26 10:39:45.482257+00', NULL);
INSERT INTO public.tokens VALUES (6, 'worker', 'worker', '[]', '07f62d3e4d7ee476dafcf4a5ba69b138635bd7be2dfc6c719608c9fdabe950cf', NULL, '2026-12-26 10:39:45.509107+00', NULL);
INSERT INTO public.trigger_jobs VALUES (13, 1);
INSERT INTO public.trigger_jobs VALUES (14, 1);
INSERT INTO public.trigger_jobs VALUES (15, 2);
INSERT INTO public.triggers VALUES (1, 'plugin', 'pull_request', '7', '011ba9f6-629a-4224-9798-28272e951ab4', false, 'reported', '2026-12-26 10:39:52.721611+00', 'da4b9237bacccdf19c0760cab7aec4a8359010b0', 'main', false, 'edd89efa2b9c8edc3ad98b3c025b4d8bd93cd2d47a23873db1caaf4d63a9e81d', '', false, true, false, '2026-12-26 10:39:54.769274+00', 0, '');
INSERT INTO public.triggers VALUES (2, 'plugin', 'pull_request', '8', 'c91cdcc7-39a5-4ca5-a0f2-98d1d642c85f', false, 'started', '2026-12-26 10:39:54.831582+00', '1b6453892473a467d07372d45eb05abc2031647a', 'main', true, 'edd89efa2b9c8edc3ad98b3c025b4d8bd93cd2d47a23873db1caaf4d63a9e81d', '', false, true, true, '2026-12-26 10:39:55.810643+00', 0, '');
INSERT INTO public.triggers VALUES (3, 'plugin', 'push', 'main', '223f9678-9a2c-4b7c-b70c-7bdb3acbc4dd', false, 'received', '2026-12-26 10:39:56.013156+00', 'c1dfd96eea8cc2b62785275bca38ac261256e278', NULL, false, NULL, '', false, false, NULL, '2026-12-26 10:39:56.013162+00', 0, '');
INSERT INTO public.turns VALUES ('callbacks to receiver.invalid', 'a44cae43093f733a', '2026-12-26 10:39:54.697194+00');
INSERT INTO public.turns VALUES ('triggers of plugin', '4985184588df6cbf', '2026-12-26 10:39:55.812936+00');
SELECT pg_catalog.setval('public.build_orders_id_seq', 5, true);
SELECT pg_catalog.setval('public.builds_id_seq', 6, true);
SELECT pg_catalog.setval('public.cells_id_seq', 20, true);
SELECT pg_catalog.setval('public.failures_id_seq', 16, true);
SELECT pg_catalog.setval('public.jobs_id_seq', 27, true);
SELECT pg_catalog.setval('public.known_failures_id_seq', 3, true);
SELECT pg_catalog.setval('public.results_id_seq', 33, true);
SELECT pg_catalog.setval('public.setups_id_seq', 8, true);
SELECT pg_catalog.setval('public.shards_id_seq', 40, true);
SELECT pg_catalog.setval('public.tokens_id_seq', 6, true);
SELECT pg_catalog.setval('public.triggers_id_seq', 3, true);
ALTER TABLE ONLY public.alembic_version
    ADD CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.alarms
    ADD CONSTRAINT pk_alarms PRIMARY KEY (project);
ALTER TABLE ONLY public.build_orders
    ADD CONSTRAINT pk_build_orders PRIMARY KEY (id);
ALTER TABLE ONLY public.builds
    ADD CONSTRAINT pk_builds PRIMARY KEY (id);
ALTER TABLE ONLY public.callbacks
    ADD CONSTRAINT pk_callbacks PRIMARY KEY (job_id);
ALTER TABLE ONLY public.case_lists
    ADD CONSTRAINT pk_case_lists PRIMARY KEY (sha256);
ALTER TABLE ONLY public.cells
    ADD CONSTRAINT pk_cells PRIMARY KEY (id);
ALTER TABLE ONLY public.devices
    ADD CONSTRAINT pk_devices PRIMARY KEY (id);
ALTER TABLE ONLY public.failures
    ADD CONSTRAINT pk_failures PRIMARY KEY (id);
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT pk_jobs PRIMARY KEY (id);
ALTER TABLE ONLY public.known_failures
    ADD CONSTRAINT pk_known_failures PRIMARY KEY (id);
ALTER TABLE ONLY public.latest_results
    ADD CONSTRAINT pk_latest_results PRIMARY KEY (branch, cell_id);
ALTER TABLE ONLY public.projects
    ADD CONSTRAINT pk_projects PRIMARY KEY (name);
ALTER TABLE ONLY public.results
    ADD CONSTRAINT pk_results PRIMARY KEY (id);
ALTER TABLE ONLY public.secrets
    ADD CONSTRAINT pk_secrets PRIMARY KEY (project, name);
ALTER TABLE ONLY public.setups
    ADD CONSTRAINT pk_setups PRIMARY KEY (id);
ALTER TABLE ONLY public.shards
    ADD CONSTRAINT pk_shards PRIMARY KEY (id);
ALTER TABLE ONLY public.sign_ins
    ADD CONSTRAINT pk_sign_ins PRIMARY KEY (sha256);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT pk_tokens PRIMARY KEY (id);
ALTER TABLE ONLY public.trigger_jobs
    ADD CONSTRAINT pk_trigger_jobs PRIMARY KEY (job_id);
ALTER TABLE ONLY public.triggers
    ADD CONSTRAINT pk_triggers PRIMARY KEY (id);
ALTER TABLE ONLY public.turns
    ADD CONSTRAINT pk_turns PRIMARY KEY (name);
ALTER TABLE ONLY public.builds
    ADD CONSTRAINT uq_builds_key UNIQUE (key);
ALTER TABLE ONLY public.cells
    ADD CONSTRAINT uq_cells_project UNIQUE (project, source, op, variant, dtype, runtime, mode, "check", device_model, environment);
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT uq_jobs_import_digest UNIQUE (import_digest);
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT uq_jobs_token_id UNIQUE (token_id, idempotency_key);
ALTER TABLE ONLY public.results
    ADD CONSTRAINT uq_results_job_id UNIQUE (job_id, cell_id);
ALTER TABLE ONLY public.setups
    ADD CONSTRAINT uq_setups_sha256 UNIQUE (sha256);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT uq_tokens_sha256 UNIQUE (sha256);
ALTER TABLE ONLY public.triggers
    ADD CONSTRAINT uq_triggers_project UNIQUE (project, delivery);
CREATE INDEX ix_build_orders_build_id ON public.build_orders USING btree (build_id);
CREATE INDEX ix_build_orders_state ON public.build_orders USING btree (state);
CREATE INDEX ix_cells_op_dtype ON public.cells USING btree (op, dtype);
CREATE INDEX ix_failures_result_id ON public.failures USING btree (result_id);
CREATE INDEX ix_jobs_commit ON public.jobs USING btree (commit);
CREATE INDEX ix_jobs_project_id ON public.jobs USING btree (project, id);
CREATE INDEX ix_jobs_state ON public.jobs USING btree (state);
CREATE INDEX ix_jobs_token_id_created_at ON public.jobs USING btree (token_id, created_at);
CREATE INDEX ix_known_failures_project ON public.known_failures USING btree (project);
CREATE INDEX ix_latest_results_result_id ON public.latest_results USING btree (result_id);
CREATE INDEX ix_results_cell_id_ran_at_id_verdict ON public.results USING btree (cell_id, ran_at, id, verdict);
CREATE INDEX ix_results_flaky ON public.results USING btree (ran_at) WHERE ((verdict)::text = 'flaky'::text);
CREATE INDEX ix_results_job_id_id ON public.results USING btree (job_id, id);
CREATE INDEX ix_results_ran_at_id ON public.results USING btree (ran_at, id);
CREATE INDEX ix_setups_device_id ON public.setups USING btree (device_id);
CREATE INDEX ix_shards_ended_at ON public.shards USING btree (ended_at);
CREATE INDEX ix_shards_job_id_state ON public.shards USING btree (job_id, state);
CREATE INDEX ix_shards_state_device_model ON public.shards USING btree (state, device_model);
CREATE INDEX ix_trigger_jobs_trigger_id ON public.trigger_jobs USING btree (trigger_id);
CREATE INDEX ix_triggers_project_kind_subject ON public.triggers USING btree (project, kind, subject);
CREATE INDEX ix_triggers_state ON public.triggers USING btree (state);
ALTER TABLE ONLY public.build_orders
    ADD CONSTRAINT fk_build_orders_build_id FOREIGN KEY (build_id) REFERENCES public.builds(id);
ALTER TABLE ONLY public.callbacks
    ADD CONSTRAINT fk_callbacks_job_id FOREIGN KEY (job_id) REFERENCES public.jobs(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.failures
    ADD CONSTRAINT fk_failures_result_id FOREIGN KEY (result_id) REFERENCES public.results(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT fk_jobs_build_id FOREIGN KEY (build_id) REFERENCES public.builds(id);
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT fk_jobs_token_id FOREIGN KEY (token_id) REFERENCES public.tokens(id);
ALTER TABLE ONLY public.latest_results
    ADD CONSTRAINT fk_latest_results_cell_id FOREIGN KEY (cell_id) REFERENCES public.cells(id);
ALTER TABLE ONLY public.latest_results
    ADD CONSTRAINT fk_latest_results_result_id FOREIGN KEY (result_id) REFERENCES public.results(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.results
    ADD CONSTRAINT fk_results_case_list FOREIGN KEY (case_list) REFERENCES public.case_lists(sha256);
ALTER TABLE ONLY public.results
    ADD CONSTRAINT fk_results_cell_id FOREIGN KEY (cell_id) REFERENCES public.cells(id);
ALTER TABLE ONLY public.results
    ADD CONSTRAINT fk_results_job_id FOREIGN KEY (job_id) REFERENCES public.jobs(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.results
    ADD CONSTRAINT fk_results_setup_id FOREIGN KEY (setup_id) REFERENCES public.setups(id);
ALTER TABLE ONLY public.shards
    ADD CONSTRAINT fk_shards_job_id FOREIGN KEY (job_id) REFERENCES public.jobs(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.sign_ins
    ADD CONSTRAINT fk_sign_ins_token_id FOREIGN KEY (token_id) REFERENCES public.tokens(id);
ALTER TABLE ONLY public.trigger_jobs
    ADD CONSTRAINT fk_trigger_jobs_job_id FOREIGN KEY (job_id) REFERENCES public.jobs(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.trigger_jobs
    ADD CONSTRAINT fk_trigger_jobs_trigger_id FOREIGN KEY (trigger_id) REFERENCES public.triggers(id);
